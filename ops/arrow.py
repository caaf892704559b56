"""Arrow's compute functions, which are generated on import and so unknown to type checkers."""

from typing import Any

import pyarrow.compute

pc: Any = pyarrow.compute
