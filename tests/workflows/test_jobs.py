import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import dask
import fsspec
import pandas as pd
import pytest
import topics
from click.testing import CliRunner
from clusters import loopback_client
from distributed import Security
from faults import wait_until
from hypothesis import given
from hypothesis import strategies as st

import chunkwise as cw
from chunkwise.workflows.cli.main import main
from chunkwise.workflows.jobs.schema import read_job

READ = '[read]\npaths = "data/*.csv"\ntarget = "topic"\n'
JOB = f"""{READ}
[[features]]
kind = "Embedding"
column = "text"

[embed]
vector_size = 16
sample = 0

[train]
model = "GLMClassifier"

[evaluate]
cv = 2

[predict]
paths = "data/a.csv"
keep = ["topic"]

[export]
output = "train.libsvm"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path):
    texts = pd.Series(topics.texts())
    (tmp_path / "data").mkdir()
    pd.DataFrame({"text": texts, "topic": texts.str[:2], "n": texts.index % 5}).to_csv(
        tmp_path / "data" / "a.csv", index=False
    )
    return tmp_path


def run(folder, job, *options):
    (folder / "job.toml").write_text(job)
    return CliRunner().invoke(main, ["run", str(folder / "job.toml"), *options], catch_exceptions=False)


def report(folder):
    return json.loads((folder / "job-output" / "report.json").read_text())


def redone(folder):
    return [name for name, step in report(folder)["steps"].items() if not step["reused"]]


def test_a_job_writes_its_outputs_and_a_report(folder, shared_client):
    shared_client.wait_for_workers(2, timeout=60)
    shared_client.write_scheduler_file(folder / "scheduler.json")
    shared_client.scheduler_file = None
    result = run(folder, JOB, "--scheduler-file", str(folder / "scheduler.json"))
    found, predictions = report(folder), pd.read_csv(folder / "job-output" / "predictions.csv")
    assert (result.exit_code, found["status"], found["settings"]["embed"]["vector_size"]) == (0, "finished", 16)
    assert {found["steps"][name]["rows"] for name in ("read", "train", "predict", "export")} == {len(topics.texts())}
    assert found["steps"]["evaluate"]["metrics"]["accuracy"] > 0.95
    assert (predictions["prediction"] == predictions["topic"]).mean() > 0.95
    assert found["versions"]["dask"] == dask.__version__
    assert "\r" not in result.stderr
    assert not list((folder / "job-output").glob("*.checkpoint"))


def test_only_what_has_changed_is_done_again(folder):
    run(folder, JOB)
    run(folder, JOB)
    assert redone(folder) == []
    run(folder, changed := JOB.replace('"GLMClassifier"', '"GLMClassifier"\nalpha = 0.1'))
    assert redone(folder) == ["train", "evaluate", "predict"]
    (folder / "job-output" / "train.libsvm").unlink()
    run(folder, changed)
    assert redone(folder) == ["export"]
    with (folder / "data" / "a.csv").open("a") as file:
        file.write("t0w1 t0w2,t0,1\n")
    run(folder, changed)
    assert redone(folder) == ["read", "embed", "train", "evaluate", "predict", "export"]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (JOB.replace("vector_size", "size"), "embed.size is not a known key"),
        (JOB.replace("= 16", '= "16"'), "embed.vector_size must be a whole number"),
        (JOB.replace("cv = 2", "cv = 1"), "evaluate.cv: Input should be greater"),
        (JOB.replace('column = "text"', ""), "features[0].column is missing"),
        (JOB.replace("GLMClassifier", "Forest"), "'MLPClassifier'"),
        (JOB.replace('target = "topic"', ""), "[train] needs read.target"),
        (JOB.replace("[embed]", "[embed"), "line 9"),
        (JOB.replace("data/a.csv", "absent.csv"), "No file matches"),
        (JOB.replace('"train.libsvm"', '"../job.toml"\nformat = "csv"'), "export.output names"),
        (JOB.replace("train.libsvm", "../data/a.csv"), "export.output names"),
        ('folder = "."\n' + JOB, "is in the job's output folder"),
    ],
)
def test_a_bad_job_is_refused_in_one_line_before_any_work(folder, job, message):
    result = run(folder, job)
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr
    assert not (folder / "job-output").exists()


@given(place=st.integers(0, len(JOB)), length=st.integers(0, 8), text=st.text('[]="\n.0a-{} ', max_size=4))
def test_a_damaged_job_file_is_read_or_named(tmp_path_factory, place, length, text):
    (path := tmp_path_factory.getbasetemp() / "damaged.toml").write_text(JOB[:place] + text + JOB[place + length :])
    try:
        assert read_job(path).read.paths
    except ValueError as error:
        assert str(error).startswith(str(path))  # noqa: PT017


def test_a_failure_is_in_the_report_and_secrets_are_not(folder):
    result = run(folder, JOB.replace('target = "topic"', 'target = "nothing"\nstorage_options = {token = "hush"}'))
    assert result.stderr.splitlines()[-1].startswith("Error: The table has no column 'nothing'")
    assert report(folder)["status"] == "failed"
    assert "hush" not in json.dumps(report(folder))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_that_is_killed_halfway_finishes_when_run_again(folder, how):
    job = (
        f'{READ}[train]\nmodel = "MLPClassifier"\nhidden_layer_sizes = [8]\nepochs = 60\nrandom_state = 0\nn_jobs = 1\n'
    )
    (folder / "job.toml").write_text(job)
    command = [Path(sys.executable).with_name("chunkwise"), "run", folder / "job.toml"]
    with subprocess.Popen(
        command, env=os.environ | {"DASK_CHUNKWISE__SNAPSHOT_INTERVAL": "0s"}, stderr=subprocess.DEVNULL
    ) as process:
        wait_until(lambda: process.poll() is not None or list(folder.glob("job-output/*.checkpoint")), 80)
        process.send_signal(how)
    assert (process.returncode, report(folder)["status"]) == (
        (143, "stopped") if how == signal.SIGTERM else (-9, "running")
    )
    assert "train: going on from its checkpoint" in run(folder, job).stderr
    assert cw.load(folder / "job-output" / "model.cw").history_.index.tolist() == list(range(1, 61))


def fails_with(folder, scheduler, message):
    with dask.config.set({"chunkwise.connect-timeout": "1s"}):
        result = run(folder, JOB, "--scheduler", scheduler)
    assert result.exit_code == 1
    assert message in result.stderr.splitlines()[-1]


def test_a_scheduler_that_is_gone_or_has_no_workers(folder):
    with loopback_client(0) as client:
        fails_with(folder, address := client.scheduler.address, "has no workers")
    fails_with(folder, address, "Cannot reach the scheduler")
    fails_with(folder, "absent.json", "no scheduler file")


def test_workers_with_another_version_or_none_or_no_view_of_the_input(folder):
    (folder / "old" / "chunkwise-0.0.1.dist-info").mkdir(parents=True)
    (folder / "old" / "chunkwise-0.0.1.dist-info" / "METADATA").write_text("Name: chunkwise\nVersion: 0.0.1\n")
    with loopback_client(1) as client, fsspec.open("memory://here.csv", "w") as file:
        file.write("text,topic\na,b\n")
        file.close()
        result = run(folder, JOB.replace("data/*.csv", "memory://here.csv"), "--scheduler", client.scheduler.address)
        assert "cannot see /here.csv" in result.stderr
        client.run(exec, f"import sys; sys.path.insert(0, {str(folder / 'old')!r})")
        fails_with(folder, client.scheduler.address, "has chunkwise 0.0.1, but this process has")
        client.run(exec, "import sys; sys.modules['chunkwise'] = None")
        fails_with(folder, client.scheduler.address, "does not have chunkwise")


def test_the_scheduler_and_tls_may_come_from_dasks_configuration(folder):
    security = Security.temporary()
    for name, content in {"ca.pem": security.tls_ca_file, "key.pem": security.tls_client_key}.items():
        (folder / name).write_text(content)
    tls = {
        "ca-file": str(folder / "ca.pem"),
        "client.cert": str(folder / "ca.pem"),
        "client.key": str(folder / "key.pem"),
    }
    with loopback_client(1, protocol="tls://", security=security) as client:
        settings = {f"distributed.comm.tls.{name}": value for name, value in tls.items()}
        with dask.config.set(settings | {"scheduler-address": client.scheduler.address}):
            assert run(folder, f'{READ}[export]\noutput = "a.libsvm"').exit_code == 0
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 3


SMALL = '[read]\npaths = "t.csv"\ntarget = "y"\n{}\n[train]\nmodel = "GLMClassifier"\n{}\n'
PREDICT = '[predict]\npaths = "n.csv"\n'


@pytest.fixture
def small(folder):
    table = pd.DataFrame({"g": list("abcd") * 10, "x": [0.5, 1.5] * 20, "w": 2, "y": [0, 1] * 20})
    table.to_csv(folder / "t.csv", index=False)
    return table


def predicted(folder):
    return pd.read_csv(folder / "job-output" / "predictions.csv")


def test_other_groups_call_for_another_model(folder, small):
    run(folder, job := SMALL.format("", "[evaluate]\ncv = 2"))
    run(folder, job + 'groups = "g"')
    assert "g" not in report(folder)["steps"]["train"]["roles"]


def test_a_project_that_is_moved_or_made_read_only_is_not_done_again(folder, small):
    (project := folder / "project").mkdir()
    (folder / "t.csv").rename(project / "t.csv")
    run(project, SMALL.format("", ""))
    (project / "t.csv").chmod(0o444)
    run(moved := project.rename(folder / "moved"), SMALL.format("", ""))
    assert redone(moved) == []


def test_a_failed_run_shows_no_older_result_as_its_own(folder, small):
    run(folder, job := SMALL.format("", "[evaluate]"))
    run(folder, job.replace("t.csv", "memory://me:hush@here/gone.csv"))
    assert (report(folder)["status"], report(folder)["steps"]) == ("failed", {})
    assert "hush" not in json.dumps(report(folder))
    run(folder, job)
    assert redone(folder) == []
    small[["x"]].to_csv(folder / "n.csv", index=False)
    run(folder, SMALL.format("", 'alpha = 5.0\n[evaluate]\npaths = "n.csv"'))
    assert (list(report(folder)["steps"]), list(report(folder)["earlier_steps"])) == (["read", "train"], ["evaluate"])


def test_an_export_leaves_out_the_offset(folder, small):
    run(folder, SMALL.format('offset = "x"', '[export]\noutput = "o.csv"'))
    assert pd.read_csv(folder / "job-output" / "o.csv").columns.tolist() == ["g=a", "g=b", "g=c", "g=d", "w", "y"]


@pytest.mark.parametrize(
    ("read", "name", "header"),
    [
        ('types = {w = "float", y = "integer"}', "n.csv", True),
        ('header = false\nnames = ["g", "x", "w", "y"]', "n.csv", False),
        ('missing = ["?"]\ndelimiter = ","', "n.parquet", True),
    ],
)
def test_rows_to_predict_need_only_the_models_columns_in_any_format(folder, small, read, name, header):
    small.to_csv(folder / "t.csv", index=False, header=header)
    small[["g", "x"]].to_csv(folder / "n.csv", index=False, header=header)
    small[["g", "x"]].to_parquet(folder / "n.parquet")
    run(folder, SMALL.format(f'sample_weight = "w"\n{read}', f'[predict]\npaths = "{name}"\nkeep = "g"'))
    assert predicted(folder)[["g", "prediction"]].to_numpy().tolist() == small[["g", "y"]].to_numpy().tolist()


def test_rows_that_lack_only_some_of_the_named_columns_are_refused(folder, small):
    small.to_csv(folder / "t.csv", index=False, header=False)
    small[["g", "x", "y"]].to_csv(folder / "n.csv", index=False, header=False)
    read = 'sample_weight = "w"\nheader = false\nnames = ["g", "x", "w", "y"]'
    assert "but names has 4" in run(folder, SMALL.format(read, '[predict]\npaths = "n.csv"')).stderr


def test_a_job_reads_new_rows_as_it_read_the_training_set(folder):
    (folder / "t.csv").write_text("c,y\n" + "1,1\n3+,2\nNone,other\n" * 10)
    (folder / "n.csv").write_text("c,y\n1,1\nNone,other\n")
    run(folder, SMALL.format("", PREDICT + '[evaluate]\npaths = "n.csv"'))
    assert predicted(folder)["prediction"].tolist() == ["1", "other"]
    assert report(folder)["steps"]["evaluate"]["metrics"]["accuracy"] == 1


def test_class_weights_are_matched_by_spelling_and_a_tilde_is_home(folder, small, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    run(folder, SMALL.format("", 'class_weight = {0 = 1, 1 = 5}\n[predict]\npaths = "t.csv"\noutput = "~/p.csv"'))
    expected = cw.GLMClassifier(class_weight={0: 1, 1: 5}).fit(small, "y").predict_proba(small)[:, 1]
    assert pd.read_csv(folder / "p.csv")["probability=1"].tolist() == pytest.approx(expected.tolist())


@pytest.mark.parametrize(
    ("read", "section", "message"),
    [
        ("", '[export]\noutput = "o.txt"', "export.output: format must be"),
        ('sample_weight = "w"', '[export]\noutput = "o.libsvm"', "no place for sample_weight"),
        ("", '[export]\noutput = "memory://o.csv"', "export.output: Cannot write to the URL"),
        ("", PREDICT + 'output = "p.xlsx"', "predict.output: Predictions cannot be written as .xlsx"),
    ],
)
def test_check_finds_an_output_that_cannot_be_written(folder, read, section, message):
    assert message in run(folder, SMALL.format(read, section), "--check").stderr
