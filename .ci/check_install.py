"""Install into a new environment, from a wheel and from a git URL, and run the demo and a job on a real scheduler.

It downloads every dependency, so it is run by hand: ``make check-install PYTHON=python3.13``.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
JOB = """
read = {paths = "table.csv", target = "library"}
embed = {vector_size = 16, epochs = 2}
features = [{kind = "Embedding", column = "text"}]
train = {model = "MLPClassifier", epochs = 2}
evaluate = {}
predict = {paths = "table.csv"}
export = {output = "train.libsvm"}
"""


def try_out(programs: Path, folder: Path) -> None:
    def run(program: str, *arguments: str) -> None:
        subprocess.run([programs / program, *arguments], check=True, cwd=folder, stdout=subprocess.DEVNULL)

    run("python", "-c", "import chunkwise; chunkwise.example_table().compute().to_csv('table.csv', index=False)")
    (folder / "job.toml").write_text(JOB)
    with contextlib.ExitStack() as stack:
        for role in (["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2):
            command = [programs / "dask", *role, *LOOPBACK, "--scheduler-file", "scheduler.json"]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
            stack.callback(process.terminate)
        run(
            "python",
            "-c",
            "import distributed; distributed.Client(scheduler_file='scheduler.json').wait_for_workers(2, 60)",
        )
        run("chunkwise", "demo", "--scheduler", "scheduler.json")
        run("chunkwise", "run", "job.toml", "--scheduler", "scheduler.json")
    print(json.loads((folder / "job-output" / "report.json").read_text())["versions"])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        programs, url = Path(name, "venv", "bin"), f"git+{ROOT.as_uri()}"
        pip = [programs / "python", "-m", "pip", "--quiet"]
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", name, url], check=True)
        for i, source in enumerate([next(Path(name).glob("*.whl")), url]):
            subprocess.run([*pip, "install", source], check=True)
            (folder := Path(name, f"run{i}")).mkdir()
            try_out(programs, folder)
            subprocess.run([*pip, "uninstall", "--yes", "chunkwise"], check=True)


if __name__ == "__main__":
    main()
