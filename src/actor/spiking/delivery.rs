//! Adding the signals that are due to their targets' sums.

use super::calendar::Parcel;
use super::dendrites::{Context, Dendrites};
use crate::actor::Event;
use crate::model::spiking::Columns;

impl Dendrites {
    /// Adds what arrives in `step` to the columns `[positive, negative]`.
    #[inline]
    pub fn deliver(
        &self,
        step: u64,
        columns: &mut Columns,
        into: [usize; 2],
        context: &mut Context<'_>,
    ) {
        let Some(day) = self.calendar.due(step) else { return };
        let (store, projection) = (&self.store, &context.plan.projections[self.projection]);
        let is_selective = projection.transmit_probability.is_some()
            || projection.transmit_above.is_some()
            || context.observer.is_some();
        let starts = into.map(|column| column * columns.stride);
        for (position, parcel) in day.parcels.iter().enumerate() {
            let targets = &store.targets[parcel.synapses()];
            let weights = day.sent_weights(parcel).or_else(|| store.weights.get(parcel.synapses()));
            let next = day.parcels.get(position + 2).map_or(0..0, Parcel::synapses);
            if is_selective {
                self.deliver_singly(step, parcel, weights, (&mut columns.values, starts), context);
                continue;
            }
            context.signals.delivered += u64::from(parcel.count);
            let Some(weights) = weights else {
                let amount = store.weight * parcel.value;
                let sums = columns.column_mut(into[usize::from(amount < 0.0)]);
                scatter(sums, targets, amount, &store.targets[next]);
                continue;
            };
            store.targets[next.clone()].iter().step_by(LINE).take(4).for_each(prefetch);
            store.weights.get(next).unwrap_or(&[]).iter().step_by(8).take(8).for_each(prefetch);
            for (&target, weight) in targets.iter().zip(weights) {
                add(&mut columns.values, starts, target, weight * parcel.value);
            }
        }
    }

    /// For synapses that may fail to transmit, or that someone watches.
    fn deliver_singly(
        &self,
        step: u64,
        parcel: &Parcel,
        weights: Option<&[f64]>,
        (sums, starts): (&mut [f64], [usize; 2]),
        context: &mut Context<'_>,
    ) {
        let (store, projection) = (&self.store, &context.plan.projections[self.projection]);
        let Parcel { sender, value, .. } = *parcel;
        let (sent_step, mut passed) = (step - u64::from(parcel.lag), 0);
        let draws = projection
            .transmit_probability
            .map(|chance| (chance, projection.transmission_stream.key(sent_step)));
        for (offset, index) in parcel.synapses().enumerate() {
            let (neuron, weight) =
                (store.target(index), weights.map_or(store.weight, |w| w[offset]));
            let is_lucky = draws.is_none_or(|(chance, stream)| {
                let (delay, has_twin) =
                    (store.delay(index), index > 0 && store.target(index - 1) == neuron);
                let first = if has_twin { store.twins(sender, neuron, delay).start } else { index };
                let stream = stream.key(u64::from(sender) << 32 | u64::from(neuron));
                stream.key(((index - first) as u64) << 16 | u64::from(delay)).unit() < chance
            });
            let passes = is_lucky
                & projection.transmit_above.is_none_or(|least| (weight * value).abs() > least);
            passed += u64::from(passes);
            // Adding -0 changes no sum, and is faster than a branch that is left to chance.
            let amount = std::hint::select_unpredictable(
                passes,
                (weight * value).to_bits(),
                (-0.0_f64).to_bits(),
            );
            add(sums, starts, store.targets[index], f64::from_bits(amount));
            if let Some(observer) = context.observer
                && passes
            {
                let sender = Some(sender);
                observer.observe(&Event::Received {
                    neuron,
                    step,
                    sender,
                    sent_step,
                    weight,
                    value,
                });
            }
        }
        context.signals.delivered += passed;
        context.signals.dropped += u64::from(parcel.count) - passed;
    }
}

/// `starts` has the places of the columns for positive and for negative amounts.
#[inline(always)]
fn add(sums: &mut [f64], starts: [usize; 2], target: u16, amount: f64) {
    sums[starts[usize::from(amount < 0.0)] + usize::from(target)] += amount;
}

/// Targets in a cache line.
pub(super) const LINE: usize = 32;

/// Adds `amount` at each of `targets`, while the `next` row is fetched from memory.
#[inline]
fn scatter(sums: &mut [f64], targets: &[u16], amount: f64, next: &[u16]) {
    let (lines, rest) = targets.as_chunks::<LINE>();
    let mut ahead = next.iter().step_by(LINE);
    for line in lines {
        ahead.next().into_iter().for_each(prefetch);
        line.iter().for_each(|&target| sums[usize::from(target)] += amount);
    }
    ahead.take(8).chain(next.last()).for_each(prefetch);
    rest.iter().for_each(|&target| sums[usize::from(target)] += amount);
}

#[inline(always)]
#[allow(unsafe_code, reason = "large networks spend much of their time waiting for rows")]
pub(super) fn prefetch<T>(_target: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch neither reads nor writes anything.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(_target).cast());
    }
}
