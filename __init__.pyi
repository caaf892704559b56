from .ops.embedding.vectors import WordVectors as WordVectors
from .topology.link_map import LinkMap as LinkMap
from .topology.reduce import tree_reduce as tree_reduce
from .workflows.loading import load as load
from .workflows.reading import read_text as read_text
from .workflows.reading_tables import read_table as read_table
from .workflows.word2vec import Word2Vec as Word2Vec
