//! Building and running balanced spiking networks.

use neuractor::Simulation;
use neuractor::model::spiking::*;

use super::timing::ByThreads;
use super::{Dice, Outcome};

pub const HEADER: &str = "\
Nanoseconds to build a synapse, and to simulate an event (one neuron's step or one signal), with \
default threads; then the relative time with one thread, one a core and four a core.\n\
case kind        neurons degree delay  rate   build  event   one core many";

/// Neurons times steps in one timing.
const WORK: usize = 3_000_000;

const KINDS: [&str; 8] =
    ["plain", "parameters", "weights", "delays", "stdp", "stdp-delays", "unreliable", "noise"];

pub fn case(index: usize, dice: &mut Dice, times: usize) -> Outcome<String> {
    let (kind, neurons) = (KINDS[index % KINDS.len()], dice.size(300, 60_000));
    let degree = dice.size(10, (neurons / 2).min(8_000_000 / neurons));
    let (neurons, delay_ms) = (neurons * times, dice.size(1, 30) as f64 / 10.0);
    let population = |name, size| {
        let cells = Population::of::<LifDelta>(name, size).set("V_m", Value::uniform(-70.0, -55.0));
        if kind == "parameters" { cells.set("tau_m", Value::uniform(9.0, 11.0)) } else { cells }
    };
    let projection = |from, to, degree: usize, weight: f64| {
        let projection = Projection::new(from, to, Wiring::InDegree(degree as _));
        let projection = match kind {
            "weights" => projection.weight(Value::normal(weight, weight.abs() / 10.0)),
            _ => projection.weight(weight),
        };
        let projection = match kind {
            "delays" | "stdp-delays" => projection.delay_ms(Value::uniform(delay_ms, 5.0)),
            _ => projection.delay_ms(delay_ms),
        };
        match kind {
            "stdp" | "stdp-delays" if from == "exc" && to == "exc" => {
                projection.plasticity(Plasticity::of::<MultiplicativeStdp>().set("Wmax", 0.2))
            }
            "unreliable" => projection.transmit_probability(0.5),
            _ => projection,
        }
    };
    let mut network = SpikingNetwork::new()
        .population(population("exc", neurons - neurons / 5))
        .population(population("inh", neurons / 5));
    for to in ["exc", "inh"] {
        network = network
            .projection(projection("exc", to, degree - degree / 5, 0.1))
            .projection(projection("inh", to, degree / 5, -0.5))
            .input(match kind {
                "noise" => Input::current(to, 370.0).noise(300.0),
                _ => Input::poisson(to, 15_000.0, 0.1),
            });
    }

    let steps = (WORK / neurons).max(200);
    let start =
        |threads: Option<usize>| Ok(Simulation::builder(&network).threads(threads).build()?);
    let mut sample: Simulation = start(None)?;
    let run = ByThreads::measure(start, |simulation| Ok(simulation.run(steps as f64 / 10.0)?))?;
    sample.run(steps as f64 * 0.4)?;
    let report = sample.report();
    let events = (neurons * steps) as f64 + report.signals.sent as f64 / 4.0;
    Ok(format!(
        "{kind:11}{neurons:8}{degree:7}{delay_ms:6.1}{:6.1}{:8.1}{:7.2} {run}",
        report.mean_rate_hz,
        report.build_s * 1e9 / (neurons * degree) as f64,
        run.seconds * 1e9 / events,
    ))
}
