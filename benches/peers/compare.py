"""Run neuractor beside its peers, interleaved, and print medians and ratios as a table."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
THREADS = sorted({1, os.cpu_count() or 1})

# Matrix-product operations per sample, as if no factor were zero.
FLOPS = {"mlp-batch": 1_007_104, "mlp-online": 409_088, "infer-1": 203_264}


@dataclass(frozen=True)
class Row:
    """`key` is in each command's JSON, or is `process_s` or `process_mib`, which are measured."""

    name: str
    key: str
    target: float
    ours: str
    peers: dict[str, str]


def torch_commands(args: argparse.Namespace, options: str, folder: str = "data") -> dict[str, str]:
    return {
        f"PyTorch {build}, threads {threads}": (
            f"{python} {HERE}/rate/torch_peer.py {options} --data {args.work}/{folder} --threads {threads}"
        )
        for build, python in enumerate(args.python, 1)
        for threads in THREADS
    }


def rate_rows(args: argparse.Namespace) -> Iterator[Row]:
    data = f"--data {args.work}/data"
    ours, fann = f"{args.workload} {{}} {data}", f"{args.work}/fann_peer {{}} {data}"

    torch = partial(torch_commands, args)
    rate, short = "samples_per_s", "--repeats 3"
    for optimizer in ("sgd", "adam"):
        options = f"mlp-batch --optimizer {optimizer} {short}"
        yield Row(f"mlp-batch {optimizer}", rate, 2, ours.format(options), torch(f"{options} --fused"))
    options = f"sparse-batch {short}"
    yield Row("sparse-batch", rate, 3, ours.format(options), torch(options))
    for name, target in (("mlp-online", 5), ("small-online", 3), ("tiny-online", 1)):
        options = f"{name} --repeats 1"
        yield Row(name, rate, target, ours.format(options), {"FANN": fann.format(options)})
    onnx = f"{args.python[0]} {HERE}/rate/onnx_peer.py infer-1 {data} {short} --threads"
    runtimes = {f"ONNX Runtime, threads {threads}": f"{onnx} {threads}" for threads in THREADS}
    yield Row("infer-1", rate, 2, ours.format("infer-1"), runtimes)

    files = [
        f"{args.work}/data/{part}-{kind}-ubyte" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")
    ]
    epoch = "{} train {} --labels {} --test {} --test-labels {}".format(args.neuractor, *files)
    epoch += " --hidden 256,128 --optimizer adam --batch 64 --epochs 1 --json"
    theirs = torch("mlp-batch --optimizer adam --fused --samples 60000 --warmup 0 --repeats 1")
    yield Row("epoch time", "process_s", 4, epoch, theirs)
    yield Row("epoch memory", "process_mib", 4, epoch, theirs)

    for name, layers, samples, target in (
        ("mlp-online", "784,128,10", 100, 15),
        ("small-online", "64,32,10", 3000, 3),
    ):
        actors = {
            f"{framework}, threads {threads}": f"{args.actors} {framework} {threads} {samples} {layers}"
            for framework in ("tokio", "ractor", "actix")
            for threads in (THREADS if framework != "actix" else [1])
        }
        options = f"{name} --runtime tasks --samples {10 * samples} {short}"
        yield Row(f"tasks {layers.replace(',', '-')}", rate, target, ours.format(options), actors)


def other_rows(args: argparse.Namespace) -> Iterator[Row]:
    """Shapes beside the named workloads, held to the general goal of twice the fastest peer."""
    for name, options, folder in (
        ("no blank pixels", "mlp-batch", "data/lifted"),
        ("784-37-53-29-10, batch 32", "mlp-batch --layers 784,37,53,29,10 --batch 32", "data"),
        ("784-512-512-512-10, batch 4", "mlp-batch --layers 784,512,512,512,10 --batch 4 --samples 2048", "data"),
        ("784-1000-500-10, batch 256", "mlp-batch --layers 784,1000,500,10 --batch 256 --samples 8192", "data"),
        ("784-2000-10, batch 1024", "mlp-batch --layers 784,2000,10 --batch 1024 --samples 8192", "data"),
        ("sparse-batch, batch 48", "sparse-batch --batch 48 --samples 9600", "data"),
        ("sparse-batch, batch 100", "sparse-batch --batch 100 --samples 9600", "data"),
        ("784-500-500-10, density 0.3", "sparse-batch --layers 784,500,500,10 --density 0.3 --samples 6400", "data"),
    ):
        options += " --repeats 3"
        masked = " --sparse masked" if "density" in name else ""
        ours = f"{args.workload} {options} --data {args.work}/{folder}"
        yield Row(f"other {name}", "samples_per_s", 2, ours, torch_commands(args, f"{options} --fused{masked}", folder))
    for name, options in (
        ("64-8-10, batch 1", "small-online --layers 64,8,10"),
        ("784-500-500-10, batch 1, density 0.1", "mlp-online --layers 784,500,500,10 --density 0.1 --samples 3000"),
    ):
        options += f" --repeats 1 --data {args.work}/data"
        fann = {"FANN": f"{args.work}/fann_peer {options}"}
        yield Row(f"other {name}", "samples_per_s", 2, f"{args.workload} {options}", fann)


def spiking_rows(args: argparse.Namespace) -> Iterator[Row]:
    for name, target in (("cuba", 4), ("brunel", 5)):
        ours = f"{args.neuractor} simulate {ROOT}/examples/networks/{name}.toml --json"
        peer = f"{args.spiking_python} {HERE}/spiking/brian2_peer.py {name} --threads"
        brian = {f"Brian2, threads {threads}": f"{peer} {threads}" for threads in THREADS}
        yield Row(name, "sim_s", target, ours, brian)
        if name == "brunel":
            yield Row("brunel memory", "peak_rss_mb", 4, ours, brian)


def measure(command: str) -> dict[str, float]:
    """The command's JSON, with the time and peak memory of its whole process."""
    start = time.perf_counter()
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"failed: {command}")
    memory = usage.ru_maxrss / 1024
    whole = {"process_s": time.perf_counter() - start, "process_mib": memory, "peak_rss_mb": memory}
    result: dict[str, float] = whole | json.loads(output.splitlines()[-1])
    return result


def table_line(row: Row, runs: dict[str, list[dict[str, float]]], peak_flops: float) -> str:
    def median(command: str) -> float:
        return statistics.median(run[row.key] for run in runs[command])

    def shown(value: float) -> str:
        unit = "/s" if is_rate else " s" if row.key.endswith("_s") else " MiB"
        return (f"{value:,.0f}" if value >= 100 else f"{value:.3g}") + unit

    is_rate = row.key == "samples_per_s"
    best = (max if is_rate else min)(row.peers, key=lambda peer: median(row.peers[peer]))
    ours, theirs = median(row.ours), median(row.peers[best])
    ratio = ours / theirs if is_rate else theirs / ours
    flops = FLOPS.get(row.name.split()[0])
    share = f"{ours * flops / peak_flops:.0%}" if flops else ""
    verdict = f"{ratio:.2f}x" if ratio >= row.target else f"**{ratio:.2f}x**"
    cells = [row.name, shown(ours), f"{best}: {shown(theirs)}", verdict, f"{row.target}x", share]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for path in ("--work", "--neuractor", "--workload", "--actors", "--spiking-python"):
        parser.add_argument(path, required=True)
    parser.add_argument("--python", action="append", required=True, help="one per PyTorch build")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("rows", nargs="*", help="only the rows whose names start like these")
    args = parser.parse_args()
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)

    rows = [*rate_rows(args), *spiking_rows(args), *other_rows(args)]
    rows = [row for row in rows if row.name.startswith(tuple(args.rows or [""]))]
    peak = measure(f"{args.python[0]} {HERE}/rate/sgemm_peak.py --threads {THREADS[-1]}")["gflops"]
    print(f"Matrix peak: {peak:.0f} GFLOP/s on {THREADS[-1]} threads. Bold misses its target.\n")
    print("| Workload | neuractor | Best peer | Ratio | Target | Of peak |\n|---|--:|---|--:|--:|--:|")
    runs: dict[str, list[dict[str, float]]] = {}
    for row in rows:
        commands = [command for command in (row.ours, *row.peers.values()) if command not in runs]
        for round_number in range(args.rounds):
            for command in commands:
                runs.setdefault(command, []).append(measure(command))
            # A peer's setting that is far behind its best need not be run again.
            if round_number == 0 and commands:
                sign = 1 if row.key == "samples_per_s" else -1
                score = {command: runs[command][0][row.key] ** sign for command in row.peers.values()}
                commands = [c for c in commands if score.get(c, float("inf")) > 0.7 * max(score.values())]
        print(table_line(row, runs, peak * 1e9), flush=True)


if __name__ == "__main__":
    main()
