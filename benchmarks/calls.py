"""crosshunt's library calls, from a file to the result. Each imports its own needs, as a script would."""


def read_hosts(path):
    from crosshunt.readers.hosts import read_hosts

    return read_hosts(path)


def rank_hosts(source, target, protocol="p3"):
    from crosshunt.detectors.ranker import TransferRanker
    from crosshunt.readers.labels import find_labels
    from crosshunt.records.labels import count_attacks

    old, new = source and read_hosts(source), read_hosts(target)
    labels = source and count_attacks(old, find_labels(source))
    ranker = TransferRanker(protocol=protocol, device="cpu").fit(old, labels, new)
    new.per_process(ranker.evidence(new))


def score_hosts(target, model):
    from crosshunt.detectors.ranker import TransferRanker

    new = read_hosts(target)
    new.per_process(TransferRanker.load(model).evidence(new))


def train_autoencoder(path, views):
    from crosshunt.detectors.ranker.recipes import QUICK
    from crosshunt.detectors.ranker.transfer import SiameseTransfer
    from crosshunt.readers.hosts import read_hosts

    host = read_hosts(path, views)

    def train():
        errors = SiameseTransfer("p0", QUICK, device="cpu").fit(host, None, host).score(host) ** 2
        return f"squared error {host.counts @ errors / len(host.processes) / len(host.attributes):.1e}"

    return (train,)


def protocol_cell(name, source, target, view):
    """Fit one of the study's detectors on the source, and score the target."""
    from crosshunt.evaluation.protocols.trials import Setup, Trial
    from crosshunt.records.behaviours import pooled_attributes

    old, new = (scenario(path, view) for path in (source, target))
    columns = pooled_attributes(old.behaviours, new.behaviours)
    return (lambda: Trial(name, old, columns, Setup()).p1(new.behaviours),)


def scenario(path, view):
    from crosshunt.evaluation.protocols.scenarios import Scenario
    from crosshunt.readers.labels import find_labels

    return Scenario.real(read_hosts(path), find_labels(path)).through(view).data


def read_flows(path):
    from crosshunt.readers.flows.logs import FlowLogs

    for _ in FlowLogs(path).batches():
        pass


def flow_windows(path, engine="local"):
    from crosshunt.readers.flows.logs import FlowLogs
    from crosshunt.sketches.engines import build_windows, write_windows

    windows = build_windows(FlowLogs(path), engine=engine, scratch=path.parent)
    write_windows(windows, path.with_name("windows.parquet"))


def hunt_flows(target, source=None, model=None):
    from crosshunt.detectors.flows.contacts import find_contacts
    from crosshunt.detectors.flows.detector import FlowDetector
    from crosshunt.explain.flows import find_incidents
    from crosshunt.readers.flows.logs import read_flows

    if source:
        flows, labels = read_flows(source)
    detector = FlowDetector().fit(find_contacts(flows), labels) if source else FlowDetector.load(model)
    contacts = find_contacts(read_flows(target)[0])
    find_incidents(contacts, detector.score(contacts))


def count_distinct(path, as_list=False):
    import polars as pl

    from crosshunt.sketches.hyperloglog import HyperLogLog

    column = pl.read_csv(path, columns=["id.resp_h"]).to_series()
    items = [address.encode() for address in column] if as_list else column.to_arrow()
    return (lambda: HyperLogLog().update(items),)


def read_table(path):
    from crosshunt.readers.tables import read_table

    read_table(path)


def select_features(path, *, reading=True):
    from crosshunt.readers.tables import read_table
    from crosshunt.selection.hybrid import HybridSelector

    table, labels = read_table(path)

    def select():
        HybridSelector(15).fit(table.features, labels.codes)

    return select() if reading else (select,)


def transfer_table(source, target):
    from crosshunt.detectors.table_transfer import TableTransfer
    from crosshunt.readers.tables import read_table

    table, labels = read_table(target)
    model = TableTransfer(device="cpu").fit(table, labels.draw(10, 0), *read_table(source))
    model.predictions(table.features)


def score_table(target, model):
    from crosshunt.bundle import load_bundle
    from crosshunt.readers.tables import read_table

    load_bundle(model).predictions(read_table(target)[0].features)


def mmd_domains(source, target):
    """Both tables as the MMD paper's network takes them, with 10 labels a class."""
    import numpy as np
    import torch

    from crosshunt.networks.mmd import Domains
    from crosshunt.readers.tables import read_table
    from crosshunt.records.encoding import TableEncoder

    (old, labels), (new, truth) = read_table(source), read_table(target)
    theirs, ours = (TableEncoder("minmax").fit(side.features).one_hot(side.features) for side in (old, new))
    known = truth.draw(10, 0).known
    arrays = theirs, labels.attack, ours[known], truth.attack[known], np.ones((1, 20)), ours[~known]
    return Domains(*(torch.tensor(array, dtype=torch.float32) for array in arrays))


def train_mmd_network(source, target):
    from crosshunt.networks.mmd import ARCHITECTURES, TransferNetwork, train_transfer
    from crosshunt.networks.training import Schedule

    domains = mmd_domains(source, target)

    def train():
        network = TransferNetwork(domains.source.shape[1], domains.labelled.shape[1], ARCHITECTURES["wide"])
        rows = len(domains.source)
        train_transfer(network, domains, Schedule(3, 1024), rows, alpha=0.1, source_weight=20 / 1024)

    return (train,)


def classify(path):
    from crosshunt.detectors.transvae import TransVAEClassifier
    from crosshunt.readers.tables import read_table

    table, labels = read_table(path)
    TransVAEClassifier(device="cpu").fit(table.features, labels.attack).predict_proba(table.features)
