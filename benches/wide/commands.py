"""Time the command line on shapes drawn at random, to find cliffs, and print a table."""

import argparse
import math
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path


@dataclass(frozen=True)
class Job:
    """A command whose time should follow `amount` of `unit`. `{run}` in it is a fresh number."""

    name: str
    command: str
    amount: float
    unit: str


def spread(dice: random.Random, low: float, high: float) -> float:
    """Even over the orders of magnitude."""
    return low * math.pow(high / low, dice.random())


def write_table(path: Path, dice: random.Random, rows: int, columns: int, classes: int) -> None:
    distinct = [",".join(f"{dice.gauss(0, 1):.4f}" for _ in range(columns)) for _ in range(min(rows, 997))]
    lines = (f"{distinct[row % len(distinct)]},c{row % classes}\n" for row in range(rows))
    path.write_text(",".join(f"x{column}" for column in range(columns)) + ",y\n" + "".join(lines))


def trained_jobs(dice: random.Random, folder: Path) -> tuple[str, Iterator[Job]]:
    columns, classes, batch = (int(spread(dice, *ends)) for ends in ((2, 1500), (2, 30), (1, 1024)))
    hidden = [int(spread(dice, 3, 1500)) for _ in range(int(spread(dice, 1, 6)))]
    density = dice.choice([1, 1, round(spread(dice, 0.001, 0.5), 3)])
    synapses = sum(max(a * b * density, a, b) for a, b in pairwise([columns, *hidden])) + hidden[-1] * classes
    rows = max(4 * batch, min(400_000, int(1e9 / synapses), 4_000_000 // columns))
    write_table(folder / "all.csv", dice, rows, columns, classes)
    traced = max(2 * batch, min(rows, int(2e7 / synapses)))
    write_table(folder / "few.csv", dice, traced, columns, classes)
    (folder / "sweep.toml").write_text(
        f'data = "few.csv"\nhidden = {hidden}\ndensity = {density}\nbatch = {batch}\nepochs = 10\n'
        "[sweep]\nseeds = 4\n[sweep.grid]\nrate = [0.001, 0.0003]\nstaleness = [0, 2]\n"
    )
    shape = f"--hidden {','.join(map(str, hidden))} --density {density} --batch {batch} --holdout 0 --epochs 1"

    def jobs() -> Iterator[Job]:
        work, few = synapses * rows, synapses * traced
        yield Job("train", f"train all.csv {shape} --out m.safetensors", work, "synapse and row")
        yield Job("predict", "predict m.safetensors all.csv", work, "synapse and row")
        yield Job("eval", "eval m.safetensors all.csv", work, "synapse and row")
        yield Job("inspect", "inspect m.safetensors", synapses, "synapse")
        for kind in ("json", "onnx"):
            yield Job(f"save {kind}", f"convert m.safetensors m.{kind}", synapses, "synapse")
            yield Job(f"load {kind}", f"convert m.{kind} n.safetensors", synapses, "synapse")
        yield Job("checkpoint", f"train few.csv {shape} --checkpoint {{run}}.checkpoint", synapses, "synapse")
        yield Job("sweep", "sweep sweep.toml --out sweep-{run}", 16 * 8 * few, "synapse and row")
        yield Job("record", f"train few.csv {shape} --trace t.trace", few, "synapse and row")
        yield Job("summary", "trace summary t.trace", few, "synapse and row")
        yield Job("why", "trace why t.trace --neuron c0 --step 1", few, "synapse and row")
        yield Job("diff", "trace diff t.trace t.trace", few, "synapse and row")
        yield Job("view", "trace view t.trace --out t.html", few, "synapse and row")
        yield Job("replay", "replay t.trace", few, "synapse and row")

    return f"{columns}-{'-'.join(map(str, hidden))}-{classes}, density {density}, batch {batch}, {rows} rows", jobs()


def simulated_jobs(dice: random.Random, folder: Path) -> tuple[str, Iterator[Job]]:
    neurons = int(spread(dice, 200, 30_000))
    degree = int(spread(dice, 10, min(neurons / 2, 4e6 / neurons)))
    duration = max(20, 1_000_000 // neurons)
    learning = dice.choice(["", 'plasticity = { rule = "stdp-multiplicative", Wmax = 0.2 }'])
    (folder / "n.toml").write_text(
        f'duration_ms = {duration}\n[[population]]\nname = "a"\nmodel = "lif-delta"\nsize = {neurons}\n'
        f'[[projection]]\nfrom = "a"\nto = "a"\nwiring = {{ in-degree = {degree} }}\nweight = 0.01\n'
        f"delay_ms = {int(spread(dice, 1, 30)) / 10}\n{learning}\n"
        '[[input]]\nto = "a"\nrate_hz = 15_000\nweight = 0.1\n'
    )

    def jobs() -> Iterator[Job]:
        steps, unit = neurons * duration * 10, "neuron and step"
        yield Job("simulate", "simulate n.toml", steps, unit)
        yield Job("with --out", "simulate n.toml --out out-{run}", steps, unit)
        yield Job("checkpoint", "simulate n.toml --checkpoint {run}.checkpoint", steps, unit)
        yield Job("record", "simulate n.toml --runtime pool --trace t.trace", steps, unit)
        yield Job("summary", "trace summary t.trace", steps, unit)
        yield Job("view", "trace view t.trace --out t.html", steps, unit)

    return f"{neurons} neurons of {degree} dendrites for {duration} ms{', STDP' if learning else ''}", jobs()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("neuractor", type=Path, help="a release build")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, nargs="+", default=range(12))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    for case in args.cases:
        with tempfile.TemporaryDirectory() as folder:
            draw = simulated_jobs if case % 4 == 3 else trained_jobs
            shape, jobs = draw(random.Random(f"{args.seed} {case}"), Path(folder))
            print(f"case {case}: {shape}")
            for job in jobs:
                times = []
                for run in range(args.rounds):
                    command = [args.neuractor.resolve(), *job.command.format(run=run).split()]
                    start = time.perf_counter()
                    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
                    times.append(time.perf_counter() - start)
                seconds = statistics.median(times)
                print(f"  {job.name:12}{seconds:8.3f} s{seconds * 1e9 / job.amount:10.2f} ns a {job.unit}", flush=True)


if __name__ == "__main__":
    main()
