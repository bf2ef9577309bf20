//! Signals in flight, by step of arrival.

use std::collections::VecDeque;
use std::ops::Range;

/// One signal on neighbouring synapses of one source.
#[derive(Clone, Copy, Debug)]
pub(super) struct Parcel {
    pub first: u32,
    pub count: u32,
    pub sender: u32,
    /// Steps from sending to arrival.
    pub lag: u32,
    pub value: f64,
    /// Where its day keeps the weights that it was sent with; `None` if they are read on arrival.
    weights: Option<u32>,
}

impl Parcel {
    #[inline]
    pub fn new(synapses: Range<usize>, sender: u32, lag: u32, value: f64) -> Self {
        let (first, count) = (synapses.start as u32, synapses.len() as u32);
        Self { first, count, sender, lag, value, weights: None }
    }

    #[inline]
    pub fn synapses(&self) -> Range<usize> {
        self.first as usize..self.first as usize + self.count as usize
    }
}

/// What arrives in one step.
#[derive(Clone, Debug, Default)]
pub(super) struct Day {
    pub step: u64,
    pub parcels: Vec<Parcel>,
    weights: Vec<f64>,
}

impl Day {
    /// The weights that one of its parcels was sent with, if it keeps any.
    #[inline]
    pub fn sent_weights(&self, parcel: &Parcel) -> Option<&[f64]> {
        parcel.weights.map(|first| &self.weights[first as usize..][..parcel.count as usize])
    }
}

/// Keeps only the steps in which something arrives, so that long latencies cost nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Calendar {
    days: VecDeque<Day>,
    spare: Vec<Day>,
}

impl Calendar {
    /// With `weights`, the parcel's synapses use those, whatever they have on arrival.
    #[inline]
    pub fn push(&mut self, arrival: u64, mut parcel: Parcel, weights: Option<&[f64]>) {
        let guess = self.days.front().map_or(0, |day| arrival.saturating_sub(day.step) as usize);
        let guess = guess.min(self.days.len().saturating_sub(1));
        let found = match self.days.get(guess) {
            Some(day) if day.step == arrival => Ok(guess),
            _ => self.days.binary_search_by_key(&arrival, |day| day.step),
        };
        let day = found.unwrap_or_else(|position| {
            self.days
                .insert(position, Day { step: arrival, ..self.spare.pop().unwrap_or_default() });
            position
        });
        let day = &mut self.days[day];
        if let Some(weights) = weights {
            parcel.weights = Some(day.weights.len() as u32);
            day.weights.extend_from_slice(weights);
        }
        day.parcels.push(parcel);
    }

    /// What arrives in `step`, once all earlier steps are cleared.
    #[inline]
    pub fn due(&self, step: u64) -> Option<&Day> {
        self.days.front().filter(|day| day.step == step)
    }

    #[inline]
    pub fn clear(&mut self, step: u64) {
        if self.due(step).is_some()
            && let Some(mut day) = self.days.pop_front()
        {
            day.parcels.clear();
            day.weights.clear();
            self.spare.push(day);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Day, &Parcel)> {
        self.days.iter().flat_map(|day| day.parcels.iter().map(move |parcel| (day, parcel)))
    }
}
