import inspect
import pickle
from dataclasses import fields
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
from pictures import marked, stripes, write_files
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_validate

import archfront
from archfront.api.arguments import Reading
from archfront.cli.main import app
from archfront.data.listing import Hints

QUICK = {"trials": 1, "pretrained": False, "device": "cpu", "workers": 1}
# As the command line has them, and as Python does. It returns what the others print.
RENAMED = {"no_pretrained": "pretrained", "no_flip": "flip", "no_pictures": "pictures"}
PRINTING = {"as_json", "as_csv", "top", "name"}


@pytest.mark.parametrize("command", [each.callback for each in app.registered_commands], ids=lambda each: each.__name__)
def test_every_command_is_a_function_with_its_options_spelled_out(command):
    own = inspect.signature(getattr(archfront, command.__name__)).parameters
    options = {RENAMED.get(name, name) for name in [*inspect.signature(command).parameters][1:]} - PRINTING
    assert options - own.keys() == ({"workers"} if command.__name__ == "train" else set())  # which it ignores
    assert all(each.kind != each.VAR_KEYWORD for each in own.values())


def test_a_mistyped_keyword_is_named_with_the_function():
    assert [*Reading.__annotations__] == [each.name for each in fields(Hints)]
    with pytest.raises(
        TypeError, match=r"search\(\) got an unexpected keyword argument 'limit'. Did you mean 'limits'"
    ):
        archfront.search("digits", limit=["size<=1MB"])


def test_a_run_is_exported_evaluated_explained_and_reported(run, tmp_path):
    images, labels = stripes(12, (24, 36, 3), classes=["=1+1", "007", "Größe"], seed=3)
    new = write_files(tmp_path / "new", {f"{n:02}.png": image for n, image in enumerate(images)} | {"x.png": b"no"})
    smallest = min(run.members.values(), key=lambda facts: facts["size"])
    facts = archfront.export(run, file := tmp_path / "small.onnx", limits=f"size<={smallest['size']}")
    assert (facts["trial"], facts["size"]) == (smallest["trial"], file.stat().st_size)
    with pytest.warns(UserWarning, match="Skipped .*x.png"):
        predicted = [each.label for each in archfront.predict(file, new).values()]
    frame = pd.DataFrame({"image": [*images], "a": labels, "b": labels[::-1]})
    score = archfront.evaluate(archfront.load(file), frame, label_column=2, progress=False)
    assert score["accuracy"] == np.mean(np.array(predicted) == labels) > 0.6
    (drawn,) = archfront.explain(run, new / "00.png", tmp_path / "maps")
    assert (drawn.prediction.label, drawn.heat_map.is_file()) == (labels[0], True)
    report = archfront.report(run, tmp_path / "page.html")
    assert (report.path.is_file(), report.figures["best"]) == (True, run.model["trial"])
    from archfront.report.findings import analysed  # as docs/report.md has it, though `report` is a function too
    from archfront.report.sources import read_records

    assert (
        analysed(read_records([run.path]))[0].hypervolume == archfront.report(run, write=False).figures["hypervolume"]
    )
    assert archfront.audit(run) == run.audit
    assert archfront.describe(run)["parameters"] == run.model["parameters"]


def test_the_estimator_is_cross_validated_and_gives_labels_in_their_type():
    images, labels = stripes(120, (12, 12, 3), classes=np.int16([10, -1, 2]))
    classifier = archfront.ImageClassifier(epochs=12, **QUICK)
    assert is_classifier(classifier)
    assert clone(classifier).get_params() == classifier.get_params()
    with pytest.raises(NotFittedError):
        classifier.predict(images)
    results = cross_validate(classifier, images, np.array(labels), cv=2, return_estimator=True, error_score="raise")
    assert results["test_score"].min() > 0.8
    fitted = pickle.loads(pickle.dumps(results["estimator"][0]))
    folder = results["estimator"][0].run_.path
    del results
    assert not folder.exists()
    assert (fitted.classes_.tolist(), fitted.predict(images).dtype) == ([-1, 2, 10], np.int16)
    np.testing.assert_array_equal(fitted.classes_[fitted.predict_proba(images).argmax(1)], fitted.predict(images))


def test_the_estimator_takes_indicators_and_their_run_can_be_averaged(tmp_path):
    images, has = marked(200, (12, 12, 3))
    y, out = np.column_stack([np.zeros(200, int), has]), write_files(tmp_path / "run", {"taken": b""})
    classifier = archfront.ImageClassifier(epochs=12, out=out, **QUICK | {"trials": 2}).fit(images, y)
    assert classifier.run_.path == tmp_path / "run-2"
    assert (classifier.predict(images).dtype, classifier.predict_proba(images)[:, 0].max()) == (y.dtype, 0)
    assert classifier.score(images, y) > 0.8
    run = classifier.run_
    averaged = archfront.load(archfront.ensemble(run, out=tmp_path / "both", progress=False))
    members = [archfront.load(run.trial_folder(number)) for number in range(2)]
    plain = [each.task.sharpened(each.predict_proba(images), 1 / each.saved.sharpness) for each in (averaged, *members)]
    np.testing.assert_allclose(plain[0], np.mean(plain[1:], 0), atol=0.02)


def test_the_example_notebook_runs_in_a_kernel_with_progress_and_shows_the_front(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "examples/digits.ipynb", 4)
    client, shown = nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}), []
    process = client.process_message

    def watched(message, *rest):
        if message["msg_type"] == "update_display_data":
            shown.append(message["content"]["data"]["text/plain"])
        return process(message, *rest)

    client.process_message = watched
    outputs = [output for cell in client.execute().cells for output in cell.get("outputs", ())]
    assert any("Front so far" in text for text in shown)
    pages = [output["data"].get("text/html", "") for output in outputs if "data" in output]
    assert sum("<caption>The front" in page for page in pages) == 2
    assert not [output for output in outputs if output.get("name") == "stderr"]
