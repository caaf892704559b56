"""Small files that claim, or would unpack to, more than there is memory for."""

import gzip
import json
import struct
import subprocess
import sys
import zipfile

import pytest

READ_ALL = """
import json, pathlib, resource, sys
import chunkwise as cw
from chunkwise.workflows.jobs.schema import read_job

def outcome(path):
    read = {".cw": cw.load, ".toml": read_job}.get(path.suffix, cw.WordVectors.load_word2vec)
    try:
        return repr(read(path))[:200]
    except Exception as error:
        return f"{'Refused' if isinstance(error, ValueError) else type(error)}: {error}"

folder = pathlib.Path(sys.argv[1])
cw.load, outcome(folder / "long.txt")  # Imports and Arrow's pool come before the cap.
used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
print(json.dumps({path.name: outcome(path) for path in folder.iterdir()}))
"""
TRILLION = 10**12


def endless(start, byte):
    """4 GiB when unpacked."""
    return gzip.compress(start) + gzip.compress(byte * 2**22) * 2**10


def write_archive(path, shape="(1,)", kind="<f4", data=bytes(4), fields="{}", **claims):
    header = f"{{'descr': '{kind}', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    manifest = f'{{"format": "chunkwise", "version": 1, "kind": "GLMRegressor", "fields": {fields}, "arrays": ["a"]}}'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", manifest)
        archive.writestr("a.npy", b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data)
        for name, value in claims.items():
            setattr(archive.infolist()[0], name, value)


ARCHIVES = {
    "shape.cw": ({"shape": f"({TRILLION},)"}, "not the array that it claims"),
    "no-columns.cw": ({"shape": f"({TRILLION}, 0)", "data": b""}, "not the array that it claims"),
    "no-bytes.cw": ({"shape": f"({TRILLION},)", "kind": "<U0", "data": b""}, "not a plain array"),
    "deep-header.cw": ({"shape": "-" * 9000 + "1"}, "damaged"),
    "member.cw": ({"file_size": TRILLION, "compress_size": TRILLION}, "larger than the file"),
    "stored-size.cw": ({"compress_size": TRILLION}, "larger than the file"),
    "deflated.cw": ({"compress_type": zipfile.ZIP_DEFLATED}, "compressed"),
    "deep-json.cw": ({"fields": "[" * 10**6 + "]" * 10**6}, "recursion"),
    "deep-records.cw": ({"fields": '{"a": ' + "[" * 900 + "]" * 900 + "}"}, "damaged"),
}
EMBED = b'[read]\npaths = "a"\n[embed]\n'
FILES = {
    "many.bin": (b"%d 300\na " % TRILLION, "at most 2,147,483,647"),
    "many.txt": (b"%d 1\na 1\n" % TRILLION, "at most 2,147,483,647"),
    "wide.bin": (b"1 %d\na " % TRILLION, "of size 65,536"),
    "wide.txt": (b"0 %d\n" % TRILLION**2, "of size 65,536"),
    "allowed.bin": (b"2000000000 65536\na ", "cut short"),
    "allowed.txt": (b"2000000000 1\na 1\n", "promises 2000000000"),
    "long.txt": (b"1 1\na 1\nb 2\n", "more vectors"),
    "many.bin.gz": (endless(b"%d 300\n" % TRILLION, b"a"), "at most"),
    "word.bin.gz": (endless(b"1 1\n", b"\0"), "at word 1"),
    "tail.bin.gz": (endless(b"1 1\na ", b"\0"), "more data"),
    "zeros.txt.gz": (endless(b"1 1\n", b"\0"), "zero bytes"),
    "large.toml": (b"#" * (2**22 + 1), "4 MiB"),
    "deep.toml": (b"a = " + b"[" * 10**6, "not TOML"),
    "dotted.toml": (b"a" + b".a . 'b'.\"c\"" * 10**5 + b" = 1", "more than 32 parts"),
    "digits.toml": (b"a = " + b"9" * 10**6, "not TOML"),
    "size.toml": (EMBED + b"vector_size = %d" % TRILLION, "from 1 to 65,536"),
    "repeats.toml": (EMBED + b"token_pattern = 'a{%d}'" % TRILLION, "must be a regular expression"),
    "groups.toml": (EMBED + b"token_pattern = '%s'" % (b"(" * 10**4), "must be a regular expression"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_huge_claims_are_refused_by_name_under_a_memory_cap(tmp_path):
    for name, (options, _) in ARCHIVES.items():
        write_archive(tmp_path / name, **options)
    for name, (content, _) in FILES.items():
        (tmp_path / name).write_bytes(content)
    found = json.loads(subprocess.check_output([sys.executable, "-c", READ_ALL, tmp_path]))
    assert not {
        name: found[name][:300]
        for name, (_, cause) in (ARCHIVES | FILES).items()
        if not (found[name].startswith(f"Refused: {tmp_path / name}") and cause in found[name][:1000])
    }
