"""What a user would write with other packages. Each imports its own needs, as a script would."""

from itertools import cycle, pairwise

from benchmarks import calls

ZEEK_SUMS = ["orig_pkts", "resp_pkts", "orig_ip_bytes", "resp_ip_bytes", "duration"]


def parse(library, reader, path, **options):
    """Parse a file into a frame, and do no more."""
    getattr(__import__(library), reader)(path, **options)


def parse_evtx(path):
    from evtx import PyEvtxParser

    for _ in PyEvtxParser(str(path)).records_json():
        pass


def process_tree(path, kind):
    """msticpy links processes to their parents, or joins auditd's lines. It makes no behaviours."""
    import pandas as pd
    from msticpy.transform import auditdextract, proc_tree_schema
    from msticpy.transform.proc_tree_builder import build_process_tree

    if kind == "auditd":
        auditdextract.read_from_file(str(path))
    elif kind == "sysmon":
        events = pd.read_json(path, lines=True).query("EventID == 1")
        events = events.assign(UtcTime=pd.to_datetime(events["UtcTime"], utc=True), Computer="", LogonId="")
        build_process_tree(events, proc_tree_schema.SYSMON_PROCESS_CREATE_EVENT_SCH)
    else:
        schema = proc_tree_schema.ProcSchema(
            "program", "pid", "parent_pid", "time", "command_line", host_name_column="host"
        )
        build_process_tree(pd.read_csv(path, parse_dates=["time"]), schema)


def matrices_in_pandas(folder):
    import pandas as pd

    return pd.concat([pd.read_csv(path, index_col=0) for path in folder.glob("Process*")], axis=1).fillna(0)


def matrices_in_polars(folder):
    import polars as pl

    views = [pl.read_csv(path) for path in folder.glob("Process*")]
    views = [
        view.select(pl.nth(0), pl.exclude(view.columns[0]).name.prefix(f"{n}:"))
        for n, view in enumerate(views)
    ]
    return pl.concat(views, how="align_full").fill_null(0)


def rank_with_pyod(folder, detector):
    import pandas as pd

    if detector == "ECOD":
        from pyod.models.ecod import ECOD

        model = ECOD()
    else:
        from pyod.models.auto_encoder import AutoEncoder

        model = AutoEncoder(verbose=0)
    table = matrices_in_pandas(folder)
    scores = pd.Series(model.fit(table.to_numpy(float)).decision_scores_, table.index)
    scores.sort_values(ascending=False).to_csv(folder.with_name("ranking.csv"))


def train_autoencoder(path, views):
    """PyOD's defaults, but on unscaled cells, so that the two errors are of one kind."""
    import torch
    from pyod.models.auto_encoder import AutoEncoder

    from crosshunt.readers.hosts import read_hosts

    host = read_hosts(path, views)
    full = host.matrix[host.row_of].toarray()

    def train():
        network = AutoEncoder(preprocessing=False, verbose=0).fit(full).model.eval()
        with torch.no_grad():
            return f"squared error {((network(torch.from_numpy(full)).numpy() - full) ** 2).mean():.1e}"

    return (train,)


def protocol_cell(name, source, target, view):
    """PyOD's defaults, but for Deep SVDD's 100 epochs, which would take minutes."""
    from pyod.models import auto_encoder, deep_svdd, iforest, knn, lof, ocsvm

    from crosshunt.records.behaviours import pooled_attributes

    sides = [calls.scenario(path, view).behaviours for path in (source, target)]
    columns = pooled_attributes(*sides)
    old, new = (side.aligned(columns).toarray()[side.row_of] for side in sides)
    model = {
        **{"iforest": iforest.IForest, "ocsvm": ocsvm.OCSVM, "lof": lof.LOF, "knn": knn.KNN},
        **{
            "deep_svdd": lambda: deep_svdd.DeepSVDD(len(columns), epochs=10),
            "ae": lambda: auto_encoder.AutoEncoder(verbose=0),
        },
    }[name]
    return (lambda: model().fit(old).decision_function(new),)


def _scan(path):
    import polars as pl

    return {".csv": pl.scan_csv, ".json": pl.scan_ndjson, ".parquet": pl.scan_parquet}[path.suffix](path)


def _window_features():
    import polars as pl
    from polars import col

    return [
        pl.len(),
        col(ZEEK_SUMS).sum(),
        col("id.resp_h", "id.resp_p").n_unique().name.prefix("distinct "),
        *((col("proto") == name).sum().alias(name) for name in ("tcp", "udp", "icmp")),
        col("conn_state").is_in(["S0", "REJ"]).sum().alias("failed"),
    ]


def polars_windows(path):
    """The same sums, and exact distinct counts. It skips the most frequent peer and port."""
    import polars as pl

    windows = _scan(path).group_by("id.orig_h", window=(pl.col("ts") // 180).cast(pl.Int64))
    windows.agg(_window_features()).sink_parquet(path.with_name("windows.parquet"))


def spark_windows(path):
    from pyspark.sql import SparkSession
    from pyspark.sql import functions as f

    from crosshunt.partitions.spark import spark_context

    with SparkSession(spark_context()) as session:
        flows = session.read.csv(str(path), header=True)
        flows = flows.toDF(*(name.replace(".", "_") for name in flows.columns))
        flows.groupBy("id_orig_h", f.floor(f.col("ts").cast("double") / 180).alias("window")).agg(
            f.count("*").alias("flows"),
            *(f.sum(name).alias(name) for name in ZEEK_SUMS),
            *(f.approx_count_distinct(name).alias(name) for name in ("id_resp_h", "id_resp_p")),
            *(f.count_if(f.col("proto") == name).alias(name) for name in ("tcp", "udp", "icmp")),
            f.count_if(f.col("conn_state").isin("S0", "REJ")).alias("failed"),
        ).write.parquet(str(path.with_name("spark")), mode="overwrite")


def classify_flows(target, source=None):
    """LightGBM on twelve sums of each host, window and port. Without a source, it loads the last model."""
    import lightgbm
    import polars as pl

    unit, saved = ["id.orig_h", "window", "id.resp_p", "proto"], target.with_name("trees.txt")

    def units(flows, *more):
        flows = flows.with_columns(window=pl.col("ts") // 180).collect()
        return flows, flows.group_by(unit).agg(*_window_features(), *more)

    if source:
        table = units(_scan(source), (pl.col("label").str.to_lowercase() != "benign").any())[1]
        rows = lightgbm.Dataset(table.drop(*unit, "label").to_numpy(), table["label"].to_numpy())
        lightgbm.train({"objective": "binary", "verbosity": -1}, rows).save_model(saved)
    flows, table = units(_scan(target))
    score = lightgbm.Booster(model_file=saved).predict(table.drop(unit).to_numpy())
    flows.join(table.select(*unit, score=score), on=unit).select("score").write_parquet(
        saved.with_suffix(".pq")
    )


def count_distinct(path):
    import polars as pl
    from datasketch import HyperLogLogPlusPlus

    items = [address.encode() for address in pl.read_csv(path, columns=["id.resp_h"]).to_series()]

    def count():
        sketch = HyperLogLogPlusPlus(p=14)
        for item in items:
            sketch.update(item)

    return (count,)


def _numbers(path):
    """A table with codes for its categories and no infinity, and its labels."""
    import numpy as np
    import pandas as pd

    frame = pd.read_csv(path)
    codes = {name: pd.factorize(frame[name], sort=True)[0] for name in frame.select_dtypes(exclude="number")}
    frame = frame.assign(**codes).replace([np.inf, -np.inf], np.nan).fillna(0)
    return frame.drop(columns="label"), frame["label"]


def select_features(path, *, reading=True, **settings):
    from mrmr import mrmr_classif

    features, labels = _numbers(path)

    def select():
        mrmr_classif(features, labels, 15, show_progress=False, **settings)

    return select() if reading else (select,)


def forest(target, *, fit):
    """A forest on 10 labels a class of the target alone. Without `fit`, it loads the last one."""
    import joblib
    from sklearn.ensemble import RandomForestClassifier

    (features, labels), saved = _numbers(target), target.with_name("forest.joblib")
    if fit:
        rows = labels.groupby(labels).sample(10, random_state=0).index
        joblib.dump(RandomForestClassifier(n_jobs=-1).fit(features.loc[rows], labels[rows]), saved)
    features[[]].assign(score=joblib.load(saved).predict_proba(features)[:, 1]).to_csv(
        saved.with_suffix(".csv")
    )


def boosted_trees(path):
    from lightgbm import LGBMClassifier

    features, labels = _numbers(path)
    LGBMClassifier(verbose=-1).fit(features, labels).predict_proba(features)


def train_mmd_network(source, target):
    domains = calls.mmd_domains(source, target)
    return (lambda: _mmd_loop(domains),)


def _mmd_loop(domains, alpha=0.1, epochs=3):
    """The paper's model as it is usually written: nn.Linear, DataLoader and torch.optim."""
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    from crosshunt.networks.mmd import ARCHITECTURES

    def perceptron(*widths):
        return nn.Sequential(
            *[part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())][:-1]
        )

    design = ARCHITECTURES["wide"]
    theirs = perceptron(domains.source.shape[1], *design.source, design.common)
    ours = perceptron(domains.labelled.shape[1], *design.target, design.common)
    classifier = perceptron(design.common, *design.classifier, 2)
    optimiser = torch.optim.Adam(nn.ModuleList([theirs, ours, classifier]).parameters())
    batches = DataLoader(TensorDataset(domains.source, domains.source_classes.long()), 1024, shuffle=True)
    unlabelled_batches = cycle(DataLoader(TensorDataset(domains.unlabelled), 1024, shuffle=True))
    classes, steps = domains.classes.long(), epochs * len(batches)
    for step, (rows, source_classes) in enumerate(batch for _ in range(epochs) for batch in batches):
        source, labelled, unlabelled = theirs(rows), ours(domains.labelled), ours(*next(unlabelled_batches))
        loss = nn.functional.cross_entropy(classifier(source), source_classes)
        loss = (loss + nn.functional.cross_entropy(classifier(labelled), classes)) / 2
        with torch.no_grad():
            soft = classifier(unlabelled).softmax(dim=1) * (step + 1) / steps
        mmd = (source.mean(0) - torch.cat([labelled, unlabelled]).mean(0)).square().sum()
        for k in (0, 1):
            own = labelled[classes == k]
            centroid = (own.sum(0) + soft[:, k] @ unlabelled) / (len(own) + soft[:, k].sum())
            mmd = mmd + (source[source_classes == k].mean(0) - centroid).square().sum()
        optimiser.zero_grad()
        (loss + alpha * mmd).backward()
        optimiser.step()


def classify_with_plain_loop(path):
    """The same network for as many steps, trained by the loop of PyTorch's tutorial."""
    from unittest.mock import patch

    import torch
    from torch.utils.data import DataLoader

    from crosshunt.networks.training import History

    def train(trainings):
        (each,) = trainings
        adam = torch.optim.AdamW(each.module.parameters(), each.schedule.learning_rate)
        for _ in range(each.schedule.epochs):
            each.module.train()
            for index in DataLoader(range(each.rows), each.schedule.batch_size, shuffle=True):
                adam.zero_grad()
                each.loss(index).backward()
                adam.step()
            each.module.eval()
            with torch.no_grad():
                each.validate()
        return [History()]

    with patch("crosshunt.detectors.transvae.network.train_together", train):
        calls.classify(path)
