//! What a lone neuron tells an observer.

use super::flight::Turn;
use super::part::Mail;
use super::tier::Body;
use crate::actor::{Cause, Event, Failure, Memory};

impl Body {
    fn memory(&self) -> Memory<'_> {
        let feedback = self.feedback().unwrap_or(&[]);
        Memory { updates: self.updates, moments: &self.moments, feedback }
    }

    pub fn fired<'a>(
        &'a self,
        neuron: u32,
        step: u64,
        sums: &'a [f32],
        values: &'a [f32],
        is_down: bool,
    ) -> Event<'a> {
        let (time, parameters, memory) = (self.clock(), &*self.parameters, self.memory());
        Event::Fired { neuron, step, time, sums, values, parameters, memory, is_down }
    }
}

impl Turn<'_, Mail<'_>> {
    pub fn report_learning(&self, errors: &[f32], deltas: &[f32], has_shares: bool) {
        let Some(observer) = self.heard.outbox.observer() else { return };
        let shares = if has_shares { self.layout.weight_count() * self.batch } else { 0 };
        observer.observe(&Event::Learned {
            neuron: self.layout.id(0),
            step: self.work.step,
            time: self.body.clock(),
            errors,
            deltas,
            parameters: &self.body.parameters,
            memory: self.body.memory(),
            shares: &self.scratch.dendrite_deltas[..shares],
        });
    }

    /// Reports the failure, and the numbers that the neuron had computed by then.
    #[cold]
    pub fn report_failure(&mut self, failure: &Failure, backward: bool) {
        let Some(observer) = self.heard.outbox.observer() else { return };
        observer.observe(&Event::Failed(failure));
        if matches!(*failure.cause, Cause::Stalled(_)) {
            return;
        }
        let (part, step) = (failure.phase % 4, self.work.step);
        let known =
            |numbers: &[f32], from| if part >= from { numbers.to_vec() } else { Vec::new() };
        let [sums, values, deltas] = self.work.parts();
        if !backward {
            let (sums, values) = (known(sums, 1), known(values, 3));
            return observer.observe(&self.body.fired(
                self.layout.id(0),
                step,
                &sums,
                &values,
                false,
            ));
        }
        // The deltas were computed in the errors' place.
        let (mut errors, deltas) = (deltas.to_vec(), known(deltas, 1));
        self.layout.collect_errors(&self.heard, &mut errors, self.batch, &mut self.scratch.weights);
        self.report_learning(&errors, &deltas, part == 3 && self.layout.stage.per_dendrite);
    }
}
