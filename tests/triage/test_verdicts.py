"""Giving verdicts on the page, in Chromium."""

import pandas as pd

from crosshunt.incidents.verdicts import on_behaviours
from crosshunt.simulate.hostlogs import write_sysmon
from crosshunt.triage.hosts import HostListing
from crosshunt.triage.review import Review


def test_keys_and_buttons_give_verdicts_that_outlast_a_reload(hunter, write_report, host_review, office):
    hunter.open(write_report(host_review())).press("aajj")
    hunter.click("#triage-detail button.attack").click("#triage-detail button.benign")
    hunter.page.locator("#triage-search").press_sequentially("ab")  # typing is not judging
    hunter.page.reload()
    rows = hunter.settle().exported()
    first, second, _, _, fifth = office.attackers
    expected = [(first, "attack"), (second, "attack"), (fifth, "attack"), (f"'{office.formula}", "benign")]
    assert [(row["process_id"], row["verdict"]) for row in rows] == expected
    assert rows[-1]["description"].startswith("'@a.exe was started by")


def test_undo_takes_back_the_last_verdict_and_a_double_click_gives_one(hunter, publish, host_review):
    first, second, *_ = hunter.open(publish(host_review())).ids
    assert hunter.press("jakbu").judged == {second: "attack"}
    assert hunter.press("u").judged == {}
    hunter.click(f"li[data-id={first}]").page.dblclick("#triage-detail button.benign")
    assert hunter.settle().ask(verdict="benign").ids == [first]


def test_the_newest_page_shows_the_stored_verdict(hunter, write_report, host_review, store):
    first = hunter.open(write_report(host_review())).ids[0]
    for key in "bab":
        export = hunter.press(key).export()
        hunter.open(write_report(host_review(export)))
    store.path.write_text(store.path.read_text().replace("benign", "attack"))
    assert hunter.open(write_report(host_review())).judged == {first: "attack"}
    assert [row["behaviour_id"] for row in hunter.press("jb").exported()] == [hunter.ids[1]]


def test_an_older_page_changes_only_what_was_touched_on_it(hunter, write_report, host_review):
    older = write_report(host_review())
    first, second, third, *_ = hunter.open(older).ids
    newer = write_report(host_review(hunter.press("bb").export()))
    host_review(hunter.open(newer).press("a").export())
    latest = write_report(host_review(hunter.open(older).press("jjb").export()))
    assert hunter.open(latest).judged == {first: "attack", second: "benign", third: "benign"}


def test_two_tabs_keep_each_others_verdicts(hunters, publish, host_review):
    address = publish(host_review())
    one, other = (hunter.open(address) for hunter in hunters)
    first, second, *_ = one.ids
    one.press("a")
    other.click(f"li[data-id={second}]").press("b")
    one.page.reload()
    assert one.settle().show_all().judged == {first: "attack", second: "benign"}


def test_an_earlier_or_an_exported_verdict_can_be_withdrawn(hunter, write_report, host_review):
    first = hunter.open(write_report(host_review())).ids[0]
    host_review(hunter.press("ab").export())
    hunter.open(write_report(host_review(hunter.press("u").export())))
    assert hunter.judged == {first: "attack"}
    assert hunter.open(write_report(host_review(hunter.click("text=Withdraw").export()))).judged == {}


def test_a_behaviour_that_comes_back_shows_its_earlier_verdict(hunter, publish, office, store):
    target = office.target
    row = target.row_of[target.processes["process_id"].index_of(office.attackers[-1])].item()
    own_id, plain_id = target.behaviour_ids[row], target.plain_ids[row]
    assert own_id != plain_id
    store.path.write_text(f"verdict,behaviour_id,judged_at\nbenign,{plain_id},2025-03-02T09:00:00Z\n")
    listing = HostListing(target, office.evidence, office.findings, on_behaviours(store.read(), target))
    hunter.open(publish(Review([listing]))).click(f"li[data-id={own_id}]")
    assert "back for review" in hunter.text("list [aria-current=true]")
    assert "You judged this command benign on 2025-03-02 09:00:00" in hunter.text("detail .notice")


def test_what_is_cleared_on_the_page_stays_cleared_in_tomorrows_logs(hunter, run_job, tmp_path):
    for day in (0, 1):
        write_sysmon(tmp_path / f"day{day}.json", 200, hosts=2, day=day, attack=True)
    today = run_job("transfer_p3", target=tmp_path / "day0.json")
    (cleared,) = hunter.open(today.path("report.html")).ask(search="whoami /all -nop").ids
    export = hunter.press("b").export()

    tomorrow = run_job("score_hosts", target=tmp_path / "day1.json", verdicts=export, data_dir=today.data_dir)
    last = pd.read_csv(tomorrow.path("ranking.csv")).iloc[-1]
    assert last["behaviour_id"] == cleared
    assert last["process_id"] not in export.read_text()
    assert cleared not in tomorrow.path("ecs.jsonl").read_text(encoding="utf-8")
    assert hunter.open(tomorrow.path("report.html")).ask(verdict="benign").ids == [cleared]
