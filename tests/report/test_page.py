import os
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

from archfront.report.page import write_report
from archfront.runs.run import Run

SCRIPT = "<script>alert(1)</script>"
MARKUP = '<a href="x">b</a>"><img src=x onerror=alert(2)>'


def reported(run, tmp_path):
    write_report(run, path := tmp_path / "page.html")
    return path


def plotted(page, plot, trace):
    """The points of the traces of one name."""
    found = "(plot, name) => plot.data.filter(t => t.name === name).flatMap(t => t.x.map((x, n) => [x, t.y[n]]))"
    return page.locator(plot).evaluate(found, trace)


def place_of(page, number):
    page.locator("#front-plot").scroll_into_view_if_needed()
    box = page.locator("#front-plot .point").evaluate_all(
        "(all, number) => all.find(point => point.__data__.data === number).getBoundingClientRect().toJSON()", number
    )
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_real_search_gets_every_section_in_order(run, opened, tmp_path):
    page = opened(reported(run, tmp_path))
    sections = page.locator("section").evaluate_all("all => all.map(section => section.id)")
    assert sections == ["front", "answer", "mistakes", "confidence", "audit", "progress", "mattered", "settings"]
    assert plotted(page, "#reliability-plot", "bins")[-1][0] > 0.9
    expect(page.locator("#thresholds tbody tr").first).to_contain_text(f"{run.model['test_accuracy']:.1%}")
    expect(page.locator("#audit")).to_contain_text("covered 54 of 150 images")
    low, high = run.model["test"]["interval"]
    expect(page.locator("#answer .tile").first).to_contain_text(f"{run.model['test_accuracy']:.1%}")
    expect(page.locator("#answer .tile").first).to_contain_text(f"{low:.1%} to {high:.1%}")
    assert len(plotted(page, "#front-plot", "front")) == len(run.front)
    assert sorted(page.locator("#recall td:first-child").all_inner_texts()) == sorted(run.model["test"]["classes"])
    page.locator("#front-table .badge").click()
    expect(page.locator("#trial-title")).to_have_text(f"Trial {run.model['trial']}")
    assert plotted(page, "#front-plot", "the model")[0][0] == pytest.approx(run.model["latency"])
    expect(page.locator("#trial-diagram g").last).to_contain_text("dense3")


def test_a_click_on_the_front_shows_that_trial(made_run, opened, tmp_path):
    run = made_run("it's $(a) run", 24, others=[("failed", f"the loss is nan after {n} epochs") for n in (1, 2.5)])
    page = opened(reported(run, tmp_path))
    trial = run.front[-1]
    assert trial != run.ranking().ranked[0], "the best trial is shown from the start"
    page.mouse.click(*place_of(page, trial.number))

    expect(page.locator("#trial-title")).to_have_text(f"Trial {trial.number}")
    assert page.locator("#trial-config dd").all_inner_texts() == list(map(str, trial.config.values()))
    assert plotted(page, "#trial-curve", "training loss") == [[1, 1], [2, 0.5], [3, 0.3333]]
    expect(page.locator("#trial-diagram path.side")).to_have_count(2 * 4)  # a block has three side branches and a skip
    command = shlex.split(page.locator("#trial-command").inner_text())
    assert command == ["archfront", "train", run.path.as_posix(), "--trial", str(trial.number)]

    page.select_option("#across", "parameters")
    assert sorted(x for x, _ in plotted(page, "#front-plot", "front")) == sorted(100 * t.number for t in run.front)
    page.select_option("#over", label="time")
    assert plotted(page, "#best-plot", run.path.name)[-1][0] > 24
    expect(page.locator("#rules li").first).to_contain_text("12 trials")
    expect(page.locator("#causes tbody td").nth(1)).to_have_text("2")
    assert plotted(page, "#component-plot", "top ten")


def test_a_front_point_wins_over_a_trial_under_it_by_mouse_and_by_finger(made_run, opened, tmp_path):
    run = made_run(trials=24)
    for number, member in enumerate(front := run.front, 24):
        beaten = {"error": member.values["error"] + 1e-4, "time": member.values["time"] + 0.05}
        run.database.set_trial(replace(member, number=number, values=member.values | beaten))
    assert len(front) > 2
    for touch in (False, True):
        page = opened(reported(run, tmp_path), touch=touch)
        for member in [front[-1], *front[:3], front[-1], front[0]]:
            (page.touchscreen.tap if touch else page.mouse.click)(*place_of(page, member.number))
            page.wait_for_timeout(50 if touch else 350)  # for a second event, and so as not to click twice
            expect(page.locator("#trial-title")).to_have_text(f"Trial {member.number}")


def test_on_any_axes_the_line_joins_the_front_s_own_points(made_run, opened, tmp_path):
    page = opened(reported(made_run(trials=24), tmp_path))
    for across in ("parameters", "time", "#"):
        page.select_option("#across", across)
        assert plotted(page, "#front-plot", "steps") == sorted(plotted(page, "#front-plot", "front"))


def test_every_trial_the_zoom_and_a_command_s_copy_are_reached_by_keyboard(made_run, opened, tmp_path):
    run = made_run(trials=24)
    page = opened(reported(run, tmp_path))
    page.locator("#any-trial").press("End")
    expect(page.locator("#trial-title")).to_have_text("Trial 23")
    page.select_option("#across", "time")
    page.locator("#logarithmic").press("Space")

    def shown():
        return page.locator("#front-plot").evaluate("plot => plot.layout.xaxis.range")

    low, high = shown()
    for _ in range(6):
        page.locator("#zoom-in").press("Enter")
        assert all(page.locator(f"#front-plot .{axis}tick").count() >= 2 for axis in "xy")
    assert shown()[1] - shown()[0] == pytest.approx((high - low) / 64)
    page.locator("#zoom-reset").press("Enter")
    assert shown() == pytest.approx([low, high])
    x, y = place_of(page, 23)
    page.mouse.move(x - 30, y - 20)
    page.mouse.down()
    page.mouse.move(x + 30, y + 20, steps=3)
    page.mouse.up()
    expect(page.locator("#zoom-reset")).to_be_enabled()
    assert page.locator("#front-plot .xtick").count() >= 2
    page.locator("#trial-training .copy").press("Enter")
    expect(page.locator("#trial-training .copy")).to_have_text("Copied")
    assert shlex.split(page.evaluate("navigator.clipboard.readText()"))[-2:] == ["--trial", "23"]


def test_the_wrong_pictures_show_their_names_and_how_many_they_are_of(made_run, opened, tmp_path):
    page = opened(reported(made_run(), tmp_path))
    expect(page.locator("#pictures-shown")).to_contain_text("1 of 3 mistakes")
    expect(page.locator(".pictures figcaption")).to_contain_text('"cat".jpg')


def test_every_command_on_the_page_runs(run, photos, archfront, opened, tmp_path):
    copy = Run(shutil.copytree(run.path, "my run"))
    copy.facts.update(mistakes=[{"name": "a", "label": "a", "predicted": "b", "confidence": 1, "jpeg": ""}])
    printed = opened(reported(copy, tmp_path)).locator(".command code").all_text_contents()
    lines = [[str(photos) if word in ("PICTURES", "DATA") else word for word in shlex.split(line)] for line in printed]
    assert {words[1] for words in lines} == {"report", "export", "train", "predict", "evaluate", "search"}
    shorter = {"train": ["--epochs", "1"], "search": ["--trials", "1", "--workers", "1"]}
    for _, *words in lines:
        archfront.printed(*words, *shorter.get(words[0], []))
    assert len([*Path().glob("*.onnx")]) == len(run.front)
    assert "data:image/jpeg" not in (copy.path / "report.html").read_text("utf-8")


def test_on_a_phone_a_comparison_shows_every_column_and_marks_the_better_figure(made_run, archfront, opened, tmp_path):
    runs = made_run("a", 5), made_run("b", 7)
    runs[1].facts.update(model=runs[1].model | {"latency": 0.125})
    archfront.printed("report", *(run.path for run in runs), "--out", "all.html")
    page = opened(tmp_path / "all.html", width=360)
    assert (
        max(page.locator("#comparison td").evaluate_all("all => all.map(c => c.getBoundingClientRect().right)")) < 360
    )
    assert page.locator("#comparison [data-label=latency] mark").all_inner_texts() == ["0.125 ms"]
    assert page.locator("#comparison [data-label=parameters] mark").count() == 0


@pytest.mark.skipif(os.name == "nt", reason="no folder can be named like a tag there")
def test_names_stay_text_on_a_phone(made_run, opened, tmp_path):
    run = made_run(MARKUP.replace("/", ""), classes=[SCRIPT, MARKUP, "x" * 200], others=[("failed", SCRIPT)])
    page = opened(reported(run, tmp_path), width=360)
    assert {SCRIPT, MARKUP} < set(page.locator("#recall td:first-child").all_inner_texts())
    expect(page.locator(".pictures b")).to_have_text(SCRIPT)
    expect(page.locator("#causes td").first).to_have_text(SCRIPT)
    assert "<scri…ript>" in page.locator("#confusion-plot .ytick").all_text_contents()
    assert page.locator("main script, section a, img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_run_with_no_finished_trial_says_so(made_run, opened, tmp_path):
    run = made_run(trials=0, final=False, others=[("interrupted", None), ("failed", "no memory")])
    page = opened(reported(run, tmp_path))
    expect(page.locator("#answer")).to_contain_text("No trial has finished")
    expect(page.locator("#progress")).to_contain_text("1 failed, 1 interrupted.")
    expect(page.locator("#causes")).to_contain_text("no memory")
    assert page.locator(".plot").count() == 0


def test_one_trial_one_objective_and_a_hundred_classes_give_a_sensible_page(made_run, opened, tmp_path):
    run = made_run(trials=1, objectives=["error"], classes=[f"kind {n}" for n in range(100)])
    page = opened(reported(run, tmp_path))
    ((number, error),) = plotted(page, "#front-plot", "front")
    assert (number, round(error, 5)) == (0, round(run.trials[0].values["error"], 5))
    expect(page.locator("#trial-title")).to_have_text("Trial 0")
    expect(page.locator("#rules")).to_contain_text("needs at least 20")
    expect(page.locator("#recall tbody tr")).to_have_count(100)
    assert page.locator("#confusion-plot").evaluate("plot => plot.data[0].z.map(row => row.length)") == [100] * 100


def test_runs_are_compared_with_their_fronts_and_curves_overlaid(made_run, archfront, opened, tmp_path):
    runs = (
        made_run("a", 5),
        made_run("b", 7, classes=["x", "y"], others=[("failed", "")]),
        made_run("c", 0, final=False),
    )
    archfront.printed("report", *(run.path for run in runs), "--out", "all.html")
    page = opened(tmp_path / "all.html")
    cells = page.locator("#comparison tbody tr").nth(1).locator("td").all_inner_texts()
    assert [cells[0], *cells[-3:]] == ["b", str(len(runs[1].front)), "8", "12.5%"]
    expect(page.locator(".notice")).to_contain_text("not all have the same images")
    for run in runs[:2]:
        assert len({tuple(point) for point in plotted(page, "#front-plot", run.path.name)}) == len(run.trials[:7])
        assert plotted(page, "#loss-plot", run.path.name) == [[1, 1], [2, 0.5], [3, 0.3333]]


def test_a_table_gets_a_page_on_which_its_names_stay_text(archfront, opened, tmp_path):
    rows = [f"{n},{SCRIPT if n % 2 else 'b'},{n % 2 + n / 100},{(n * 7) % 11}" for n in range(30)]
    (tmp_path / "t.csv").write_text("\n".join([f"<b>n</b>,{SCRIPT},<i>cost,time", *rows]))
    archfront.printed("report", "t.csv", "--objectives", "<i>cost,time", "--out", "t.html")
    page = opened(tmp_path / "t.html")
    expect(page.locator("#rules li").first).to_contain_text(f"Set {SCRIPT} to b, for a lower <i>cost")
    expect(page.locator("#front-plot .ytitle")).to_have_text("<i>cost")
    assert "<b>n</b>" in page.locator("#correlation-plot .ytick").all_text_contents()
    assert page.locator("#trial-config dt").all_inner_texts() == ["<b>n</b>", SCRIPT]
