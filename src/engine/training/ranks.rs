//! What a run on a cluster does between stretches of steps. Elsewhere these do nothing.

use std::collections::BTreeMap;

use super::Training;
use super::ledger::Tally;
use crate::actor::backprop::NeuronState;
use crate::runtime::RuntimeError;
use crate::{Error, NeuronId};

impl Training {
    /// Refuses to go on unless every rank is about to do the same.
    pub(super) fn agree_on_run(&self) -> Result<(), RuntimeError> {
        let Some(cluster) = &self.course.venue.cluster else { return Ok(()) };
        let (course, mut outline) = (&self.course, self.network.describe());
        outline.projections.iter_mut().for_each(|projection| projection.weights.clear());
        let test = course.test.as_ref().map(|test| test.digest());
        let asked =
            (&course.settings, course.stopping, course.keeps_previous, self.saver.is_some());
        let model =
            serde_json::to_vec(&(self.network.weights_digest(), outline)).unwrap_or_default();
        cluster.agree(&[
            ("set of options", format!("{asked:?}")),
            ("data set", format!("{} {test:?}", self.teacher.lessons.data.digest())),
            (
                "model or checkpoint",
                format!("{} {}", super::checkpoint::sha256(&model), self.steps()),
            ),
        ])
    }

    /// The actors of all ranks.
    pub(super) fn actor_count(&self) -> Result<usize, RuntimeError> {
        let (ours, cluster) = (self.host.actors.len(), self.course.venue.cluster.as_ref());
        cluster.map_or(Ok(ours), |cluster| Ok(cluster.share(&ours)?.iter().sum()))
    }

    /// Learns the other ranks' weights and counts.
    pub(super) fn catch_up(&mut self) -> Result<(), RuntimeError> {
        let Some(cluster) = &self.course.venue.cluster else { return Ok(()) };
        let shares: Vec<_> = self.host.tiers().map(|tier| tier.share()).collect();
        let all =
            cluster.share(&(shares, Tally::default().plus(&self.host.actors, &self.network)))?;
        self.elsewhere = Tally::default();
        for (_, (shares, tally)) in
            all.into_iter().enumerate().filter(|(rank, _)| *rank != cluster.rank())
        {
            shares.iter().for_each(|share| share.write_to(&self.teacher.plan, &mut self.network));
            self.elsewhere.add(&tally);
        }
        self.course.control.set_steps(self.steps());
        Ok(())
    }

    /// The states of all ranks' neurons, given this one's.
    pub(super) fn all_states(
        &self,
        ours: BTreeMap<NeuronId, NeuronState>,
    ) -> Result<BTreeMap<NeuronId, NeuronState>, Error> {
        let Some(cluster) = &self.course.venue.cluster else { return Ok(ours) };
        Ok(cluster.share(&ours)?.into_iter().flatten().collect())
    }
}
