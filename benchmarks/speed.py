"""What is timed. Each family writes its inputs under `folder`, and yields rows of the table."""

from benchmarks import calls, inputs, peers
from benchmarks.harness import DATA, ROOT, call, compare, job
from benchmarks.rules import rules
from crosshunt.datasets.versioned import saved_versions
from crosshunt.evaluation.mmd_study.tasks import TASKS, read_data_sets
from crosshunt.readers.tables import read_table
from crosshunt.simulate.flows import simulate_network
from crosshunt.simulate.hostlogs import write_sysmon

# msticpy needs an older pandas than crosshunt does, so `make benchmark` gives it a Python of its own.
MSTICPY = ROOT / ".venv/msticpy/bin/python"


def hosts(folder, large):
    shape = (280_000, 300, 3000) if large else (28_000, 100, 500)
    source, target = (inputs.write_matrices(folder, *shape, seed) for seed in (1, 2))
    size = f"{shape[0]:,} x {shape[1]}"
    readers = {"pandas": peers.matrices_in_pandas, "Polars": peers.matrices_in_polars}
    readers = {name: call(read, target) for name, read in readers.items()}
    yield compare(f"Read matrices, {size}", call(calls.read_hosts, target), None, readers)

    pyod = {f"PyOD {name}": call(peers.rank_with_pyod, target, name) for name in ("AutoEncoder", "ECOD")}
    for protocol in ("p0", "p1", "p2", "p3"):
        sides = {"source": target} if protocol == "p0" else {"source": source, "target": target}
        ours = call(calls.rank_hosts, sides["source"], target, protocol), job(f"transfer_{protocol}", **sides)
        shown = pyod if protocol == "p3" else dict([*pyod.items()][:1])
        yield compare(f"`transfer_{protocol}`, {size}", *ours, shown)

    processes = 1_000_000 if large else 100_000
    for distinct in (3000, processes):
        source = inputs.write_matrices(folder, processes // 10, 100, min(distinct, processes // 10), 1)
        target = inputs.write_matrices(folder, processes, 100, distinct, 2)
        model = _trained(folder, "transfer_p3", source=source, target=source)
        yield compare(
            f"`score_hosts`, {processes:,} x 100, {distinct:,} distinct",
            call(calls.score_hosts, target, model),
            job("score_hosts", target=target, model_path=model),
            {"PyOD ECOD": call(peers.rank_with_pyod, target, "ECOD")},
        )

    if large:
        for distinct in (3000, 100_000):
            source, target = (inputs.write_matrices(folder, 100_000, 5000, distinct, seed) for seed in (1, 2))
            whole = job("transfer_p3", source=source, target=target)
            yield compare(f"`transfer_p3`, 100,000 x 5,000, {distinct:,} distinct", None, whole)
        return
    for name, host in {
        "Windows events, 17,569 x 22": (DATA / "adapt/pandex/5dir", ["event"]),
        "10,000 x 100, all distinct": (inputs.write_matrices(folder, 10_000, 100, 10_000, 1), None),
    }.items():
        ours, theirs = (call(module.train_autoencoder, *host) for module in (calls, peers))
        yield compare(f"Train the autoencoder, {name}", ours, None, {"PyOD AutoEncoder": theirs})


def hostlogs(folder, large):
    log, scale, samples = folder / "log", 10 if large else 1, DATA / "hostlogs"

    def parsed(reader, **options):
        return {"Polars, parsing alone": call(peers.parse, "polars", reader, log, **options)}

    def json():
        pandas = call(peers.parse, "pandas", "read_json", log, lines=True)
        return {"pandas, parsing alone": pandas}

    def linked(kind):
        return {"msticpy": call(peers.process_tree, log, kind, python=MSTICPY)} if MSTICPY.exists() else {}

    def read(what, others):
        return compare(
            f"Read {what}, {log.stat().st_size / 1e6:,.0f} MB", call(calls.read_hosts, log), None, others
        )

    inputs.write_repeated(log, sorted((samples / "sysmon").glob("*.gz")), 100 * scale)
    yield read("Sysmon, the public recordings repeated", json())
    write_sysmon(log, 5000 * scale)
    yield read(
        f"Sysmon, {5000 * scale:,} processes",
        linked("sysmon") | parsed("read_ndjson", infer_schema_length=2000),
    )
    yield compare("`transfer_p3` on it", call(calls.rank_hosts, None, log), job("transfer_p3", target=log))
    inputs.write_evtx(log, samples / "evtx/sysmon.evtx.gz", 20 * scale)
    yield read("`.evtx`, a sample repeated", {"evtx, parsing alone": call(peers.parse_evtx, log)})
    inputs.write_auditd(log, 10_000 * scale)
    yield read(f"auditd, {10_000 * scale:,} processes", linked("auditd"))
    inputs.write_repeated(log, [samples / "cdm18/cadets-trace_clientAndServGit.cdm.json.gz"], 20 * scale)
    yield read("CDM18, a trace repeated", json())
    inputs.write_edr(log, 20_000 * scale)
    yield read(f"an EDR's CSV, {20_000 * scale:,} processes", linked("edr") | parsed("read_csv"))


def flows(folder, large):
    scale, log = 10 if large else 1, folder / "log"
    source = folder / "source.csv"
    simulate_network().write_csv(source)
    model = _trained(folder, "flow_transfer", source=source)  # which also compiles, if this is the first use

    tabs = {"separator": "\t", "comment_prefix": "#", "has_header": False, "null_values": "-"}
    for tool, sample, edges, reader, options in [
        ("Zeek's TSV", "zeek/zat.conn.log.gz", (8, 1), "read_csv", tabs),
        ("Zeek's JSON", "zeek/nmap-scans.conn.json.log.gz", (0, 0), "read_ndjson", {}),
        ("Argus", "argus/slips-test2-malicious.binetflow.gz", (1, 0), "read_csv", {"ignore_errors": True}),
        ("nfdump", "nfdump/slips-test1.nfdump.csv.gz", (1, 3), "read_csv", {"ignore_errors": True}),
        ("Suricata", "suricata/eve.json.gz", (0, 0), "read_ndjson", {"infer_schema_length": 5000}),
        ("nProbe", "nprobe/train_net.head.csv", (1, 0), "read_csv", {}),
    ]:
        inputs.write_repeated(
            log, [DATA / "flows/formats" / sample], 50 * scale, heading=edges[0], ending=edges[1]
        )
        theirs = {"Polars, parsing alone": call(peers.parse, "polars", reader, log, **options)}
        yield compare(
            f"Read {tool}, a sample repeated, {50 * scale} MB", call(calls.read_flows, log), None, theirs
        )

    for name, count, settings in [
        ("CSV", 1_000_000, {}),
        ("CSV", 1_000_000, {"hosts": 50_000, "shuffled": True}),
        ("JSON", 300_000, {}),
        ("Parquet", 1_000_000, {}),
    ]:
        path = inputs.write_log(
            folder / f"conn.{name.lower()}", inputs.made_up_flows(count * scale, **settings)
        )
        what = f"`flow_windows`, {name}, {count * scale:,} flows{', shuffled' * bool(settings)}"
        ours = call(calls.flow_windows, path), job("flow_windows", target=path)
        yield compare(what, *ours, {"Polars": call(peers.polars_windows, path)})

    count = 300_000 * scale
    path = inputs.write_log(folder / "conn.csv", inputs.made_up_flows(count))
    ours = call(calls.flow_windows, path, "spark"), job("flow_windows", target=path, engine="spark")
    yield compare(
        f"`flow_windows` on Spark, {count:,} flows", *ours, {"Spark SQL": call(peers.spark_windows, path)}
    )
    ours = call(calls.hunt_flows, path, source), job("flow_transfer", source=source, target=path)
    theirs = {"Polars and LightGBM": call(peers.classify_flows, path, source)}
    yield compare(f"`flow_transfer`, {count:,} flows", *ours, theirs)
    ours = call(calls.hunt_flows, path, model=model), job("score_flows", target=path, model_path=model)
    yield compare(
        f"`score_flows`, {count:,} flows", *ours, {"Polars and LightGBM": call(peers.classify_flows, path)}
    )
    theirs = {"datasketch": call(peers.count_distinct, path)}
    for form, as_list in (("in Arrow", False), ("in a list", True)):
        yield compare(
            f"HyperLogLog, {count:,} addresses {form}",
            call(calls.count_distinct, path, as_list),
            None,
            theirs,
        )


def selection(folder, large):
    for name in ("cic-ids2017-improved", "unsw-nb15"):
        table, labels = read_table(DATA / "tables" / name)
        path = inputs.write_table(folder / "table.csv", table, labels.codes, 10 if large else 1)
        size = f"{len(table) * (10 if large else 1):,} x {table.features.shape[1]}"
        readers = {
            "pandas, parsing alone": call(peers.parse, "pandas", "read_csv", path),
            "Polars, parsing alone": call(peers.parse, "polars", "read_csv", path),
        }
        yield compare(f"Read a table, {size}", call(calls.read_table, path), None, readers)
        theirs = {
            "mrmr-selection": call(peers.select_features, path, reading=False),
            "mrmr-selection, `n_jobs=1`": call(peers.select_features, path, reading=False, n_jobs=1),
        }
        yield compare(
            f"Select 15 in memory, {size}", call(calls.select_features, path, reading=False), None, theirs
        )
        ours = call(calls.select_features, path), job("select_features", source=path, k=15)
        theirs = {"mrmr-selection, `n_jobs=1`": call(peers.select_features, path, n_jobs=1)}
        yield compare(f"`select_features`, {size}", *ours, theirs)


def tables(folder, large):
    task = TASKS["dos-dos"]
    (old, labels), (new, truth) = task.cut(read_data_sets(DATA / "tables", {"": task}))
    source = inputs.write_table(folder / "source.csv", old, labels.attack)
    target = inputs.write_table(folder / "target.csv", new, truth.attack, 10 if large else 1)
    size = f"{len(new) * (10 if large else 1):,} target rows"
    library = call(calls.transfer_table, source, target)
    whole = job("mmd_transfer", source=source, target=target, labels_per_class=10, data_dir=folder / "data")
    theirs = {"A forest on the target alone": call(peers.forest, target, fit=True)}
    yield compare(f"`mmd_transfer`, {size}", library, whole, theirs)
    model = _newest(folder, "mmd_transfer")
    ours = call(calls.score_table, target, model), job("score_table", target=target, model_path=model)
    yield compare(f"`score_table`, {size}", *ours, {"That forest": call(peers.forest, target, fit=False)})
    ours, theirs = (call(module.train_mmd_network, source, target) for module in (calls, peers))
    yield compare(f"Train the MMD paper's network, {size}", ours, None, {"Plain PyTorch": theirs})
    tasks = {} if large else {"tasks": "dos-dos"}
    whole = job("mmd_study", source=DATA / "tables", labels_per_class=10, **tasks)
    yield compare(f"`mmd_study`, 10 labels a class, {'all 11 tasks' if large else 'one task'}", None, whole)


def transvae(folder, large):
    table, labels = read_table(DATA / "tables/cybersecurity-intrusion")
    path = inputs.write_table(folder / "table.csv", table, labels.attack, 10 if large else 1)
    size = f"{len(table) * (10 if large else 1):,} rows"
    ours = call(calls.classify, path), job("transvae", source=path, data_dir=folder / "data")
    theirs = {
        "Plain PyTorch": call(peers.classify_with_plain_loop, path),
        "LightGBM": call(peers.boosted_trees, path),
    }
    yield compare(f"`transvae`, {size}", *ours, theirs)
    model = _newest(folder, "transvae")
    ours = call(calls.score_table, path, model), job("score_table", target=path, model_path=model)
    yield compare(f"`score_table` with it, {size}", *ours)
    whole = job("transvae_study", source=path, parts="baselines", trials=0, seeds=1)
    yield compare(f"`transvae_study`, `parts=baselines,trials=0,seeds=1`, {size}", None, whole)


def study(folder, large):
    sides = {"source": DATA / "adapt/pandex", "target": DATA / "adapt/bovia"}
    system, view, name = ("5dir", "event", "Windows events") if large else ("clearscope", "all", "Android")
    for detector in ("iforest", "ocsvm", "lof", "knn", "deep_svdd", "ae"):
        cell = detector, *(side / system for side in sides.values()), view
        ours, theirs = (call(module.protocol_cell, *cell) for module in (calls, peers))
        yield compare(f"One P1 cell, `{detector}`, {name}", ours, None, {"PyOD": theirs})
    whole = job("protocol_study", **sides, **({} if large else {"systems": system}))
    yield compare(f"`protocol_study`, one seed, {'all three systems' if large else name}", None, whole)


def _trained(folder, name, **parameters):
    job(name, data_dir=folder / "data", **parameters)
    return _newest(folder, name)


def _newest(folder, name):
    return saved_versions(folder / "data/06_models" / name / "model.zip")[0]


FAMILIES = {
    family.__name__: family for family in (hosts, hostlogs, rules, flows, selection, tables, transvae, study)
}
