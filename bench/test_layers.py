"""Every layer of the chosen suites, beside its peers."""

from threadpoolctl import threadpool_limits

import topi
from bench import contenders, machine, timing
from bench.race import race
from bench.report import Result


def test_layer(benchmark, pytestconfig, results, threads, mode, layer):
    machine.sample_peak()
    topi.set_num_threads(threads)
    ours, implementation = contenders.ours(layer, mode)
    peers = contenders.peers(layer, mode, threads)
    others = contenders.numpy_and_scipy(layer) if pytestconfig.getoption("baselines") else []
    copies = contenders.plain_copy(layer)
    benchmark.group = f"{layer.suite} {mode} {threads}"
    with threadpool_limits(threads, "blas"):
        for contender in [ours, *peers, *others]:
            timing.checked_error(layer, contender)
        others += copies
        seconds, medians = race(benchmark, ours.run, peers + others, threads, pytestconfig.getoption("rounds"))
    peer_times, other_times = ({rival.name: medians[rival.name] for rival in group} for group in (peers, others))
    results.append(Result(layer, mode, threads, implementation, seconds, peer_times, other_times))
