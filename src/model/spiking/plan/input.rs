//! Checked inputs and probes.

use std::ops::RangeInclusive;

use super::{MAX_STEPS, Plan, Seeds, Targets};
use crate::kernel::random::Stream;
use crate::model::spiking::poisson::{MAX_MEAN, PoissonTable};
use crate::model::spiking::quantity::position_of;
use crate::model::spiking::value::gaussian;
use crate::model::spiking::{Input, Kind, Mistake, Place, Probe, Section, SpikingError, Value};

pub(crate) struct InputPlan {
    pub targets: Targets,
    /// The steps in which it is on.
    pub steps: RangeInclusive<u64>,
    /// With the weight of a spike.
    pub poisson: Option<(PoissonTable, f64)>,
    /// Each current with the first step that it acts in, ascending.
    currents: Vec<(u64, Value)>,
    pub noise: f64,
    current_stream: Stream,
    noise_stream: Stream,
    pub poisson_stream: Stream,
}

impl InputPlan {
    pub(super) fn new(input: &Input, plan: &Plan, seeds: Seeds) -> Result<Self, SpikingError> {
        let (index, clock) = (plan.inputs.len(), plan.clock);
        let place = Place::of(Section::Input, index, "");
        let unsuitable = |key, why| place.error(key, Mistake::Unsuitable(why));
        let targets = place.check("to", Targets::new(&input.to, plan))?;
        let start = clock.steps(input.start_ms.unwrap_or(0.0), 0..=MAX_STEPS);
        let start = place.check("start_ms", start)?;
        let stop = input.stop_ms.map_or(Ok(MAX_STEPS), |ms| clock.steps(ms, start..=MAX_STEPS));

        let poisson = match (input.rate_hz, &input.weight) {
            (None, None) => None,
            (None, Some(_)) => return Err(unsuitable("weight", "needs a `rate_hz`")),
            (Some(_), None) => return Err(unsuitable("rate_hz", "needs a `weight`")),
            (Some(rate), Some(weight)) => {
                if targets
                    .populations
                    .iter()
                    .any(|&p| plan.populations[p].model.kind == Kind::Source)
                {
                    return Err(unsuitable(
                        "to",
                        "names a population of sources, which has no dendrites",
                    ));
                }
                let most = MAX_MEAN * 1000.0 / clock.dt;
                let must = format_args!("0 to {most}");
                place
                    .check("rate_hz", Mistake::require((0.0..=most).contains(&rate), must, rate))?;
                let weight =
                    targets.resolve(weight, Some(targets.len()), plan, |p| p.model.weight_unit);
                let weight = place.check("weight", weight)?.constant();
                let weight = weight.ok_or_else(|| unsuitable("weight", "must be one number"))?;
                Some((PoissonTable::new(rate * clock.dt / 1000.0), weight))
            }
        };

        let resolve = |key, current| {
            let count = Some(targets.len());
            place.check(key, targets.resolve(current, count, plan, |p| p.model.current_unit))
        };
        let mut currents = Vec::new();
        if let Some(current) = &input.current {
            currents.push((0, resolve("current", current)?));
        }
        for change in &input.changes {
            let earliest = currents.last().map_or(0, |&(step, _)| step);
            let before = place.check("changes", clock.steps(change.at_ms, earliest..=MAX_STEPS))?;
            currents.push((before + 1, resolve("changes", &change.current)?));
        }
        let noise = input.noise.unwrap_or(0.0);
        place.check(
            "noise",
            Mistake::require(noise >= 0.0 && noise.is_finite(), "0 or more", noise),
        )?;
        if poisson.is_none() && currents.is_empty() && input.noise.is_none() {
            return Err(unsuitable("current", "is missing: give it, or `rate_hz` and `weight`"));
        }
        Ok(Self {
            steps: start + 1..=place.check("stop_ms", stop)?,
            targets,
            poisson,
            currents,
            noise,
            current_stream: seeds.lasting("current", index),
            noise_stream: seeds.passing("current noise", index),
            poisson_stream: seeds.passing("poisson", index),
        })
    }

    /// Adds its current in `step` to that of each neuron from the id `first` on. Gives the next
    /// step in which it may differ.
    pub fn add_current(&self, step: u64, first: u32, currents: &mut [f64]) -> u64 {
        if !self.steps.contains(&step) {
            return if step < *self.steps.start() { *self.steps.start() } else { u64::MAX };
        }
        let next = self.currents.partition_point(|&(from, _)| from <= step);
        match self.currents[..next].last() {
            None => {}
            Some((_, Value::Constant(current))) => {
                currents.iter_mut().for_each(|sum| *sum += current)
            }
            Some((from, current)) => {
                let (stream, position) =
                    (self.current_stream.key(*from), self.targets.position(first));
                for (position, sum) in (position.unwrap_or(0)..).zip(&mut *currents) {
                    *sum += current.at(position, &mut stream.key(position as u64));
                }
            }
        }
        if self.noise > 0.0 {
            let stream = self.noise_stream.key(step);
            for (id, sum) in (u64::from(first)..).zip(currents) {
                *sum += gaussian([0.0, self.noise], &mut stream.key(id));
            }
            return step + 1;
        }
        self.currents.get(next).map_or(u64::MAX, |&(from, _)| from).min(self.steps.end() + 1)
    }

    pub fn has_current(&self) -> bool {
        !self.currents.is_empty() || self.noise > 0.0
    }
}

pub(crate) struct VariableProbe {
    pub population: usize,
    pub variable: usize,
    /// Ascending.
    pub ids: Vec<u32>,
    pub every: u64,
}

pub(crate) struct WeightProbe {
    pub projection: usize,
    /// The ids of the targets, ascending; `None` for all.
    pub ids: Option<Vec<u32>>,
    pub every: u64,
}

impl Plan {
    pub(super) fn add_probe(&mut self, index: usize, probe: &Probe) -> Result<(), SpikingError> {
        let (place, clock) = (Place::of(Section::Record, index, ""), self.clock);
        let every = |default| {
            let steps = probe.every_ms.map_or(Ok(default), |ms| clock.steps(ms, 1..=MAX_STEPS));
            place.check("every_ms", steps)
        };
        let chosen = |targets: &Targets| {
            let Some(positions) = &probe.neurons else { return Ok(None) };
            let ids: Result<Vec<u32>, _> = positions.iter().map(|&p| targets.id(p)).collect();
            let mut ids = place.check("neurons", ids)?;
            ids.sort_unstable();
            ids.dedup();
            Ok::<_, SpikingError>(Some(ids))
        };
        match (&probe.population, &probe.projection, &probe.variable) {
            (Some(name), None, variable) => {
                let targets = Targets::new(std::slice::from_ref(name), self);
                let targets = place.check("population", targets)?;
                let population = targets.populations[0];
                let planned = &mut self.populations[population];
                let (model, variables) = (planned.model.name, planned.model.variables);
                let name = variable.as_deref().or(variables.first().map(|first| first.name));
                let name = name.unwrap_or("V_m");
                let variable = position_of(name, model, variables.iter())
                    .or_else(|_| Mistake::find("variable", name, variables.iter().map(|v| v.name)));
                let variable = place.check("variable", variable)?;
                let ids = chosen(&targets)?.unwrap_or_else(|| planned.ids.clone().collect());
                planned.probes.push(self.variable_probes.len());
                self.variable_probes.push(VariableProbe {
                    population,
                    variable,
                    ids,
                    every: every(1)?,
                });
            }
            (None, Some(name), None) => {
                let projection = place.check("projection", self.find_projection(name))?;
                let ids = chosen(&self.projections[projection].targets)?;
                self.weight_probes.push(WeightProbe { projection, ids, every: every(1000)? });
            }
            _ => {
                let why = "or `projection` is needed, but not both; `variable` goes with the first";
                return Err(place.error("population", Mistake::Unsuitable(why)));
            }
        }
        Ok(())
    }
}
