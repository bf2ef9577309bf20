//! Turns a network into actors on a runtime.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;
use crate::actor::Observer;
use crate::actor::backprop::{Group, Load, Placement, Plan, Tier};
use crate::actor::protocol::{Portable, Synaptic};
use crate::model::Network;
use crate::runtime::sim::{DeliveryOrder, Order};
use crate::runtime::{Cluster, Fabric, Host, Needs, Runtime, RuntimeError, thread_count};

/// Where and how the actors run. In lockstep none of it changes a result.
#[derive(Clone, Default)]
pub(crate) struct Venue {
    pub runtime: Runtime,
    pub threads: Option<usize>,
    pub group_size: Option<usize>,
    pub order: Option<Box<dyn DeliveryOrder>>,
    pub observer: Option<Arc<dyn Observer>>,
    pub cluster: Option<Cluster>,
}

impl Venue {
    /// Settles `Auto`, and joins the cluster if that is needed and has not been done.
    pub fn resolve(&self, needs: Needs) -> Result<Self, RuntimeError> {
        let runtime = self.runtime.resolve(needs)?;
        let cluster = (runtime == Runtime::Cluster)
            .then(|| self.cluster.clone().map_or_else(Cluster::join, Ok));
        Ok(Self { runtime, cluster: cluster.transpose()?, ..self.clone() })
    }

    /// Whether this process writes the files.
    pub fn is_writer(&self) -> bool {
        self.place().0 == 0
    }

    /// This process's rank, and the number of ranks.
    pub fn place(&self) -> (usize, usize) {
        self.cluster.as_ref().map_or((0, 1), |cluster| (cluster.rank(), cluster.size()))
    }

    /// Whether `flag` is set, here or on any other rank.
    #[inline]
    pub fn anywhere(&self, flag: bool) -> Result<bool, RuntimeError> {
        self.cluster.as_ref().map_or(Ok(flag), |cluster| Ok(cluster.share(&flag)?.contains(&true)))
    }

    /// The value of the one rank that has it.
    pub fn fetch<T: Serialize + DeserializeOwned>(
        &self,
        ours: Option<T>,
    ) -> Result<Option<T>, RuntimeError> {
        let Some(cluster) = &self.cluster else { return Ok(ours) };
        Ok(cluster.share(&ours)?.into_iter().flatten().next())
    }

    /// Ranks may share a machine, so they take more than one thread only when asked to.
    pub fn worthwhile(&self, threads: usize) -> usize {
        if self.cluster.is_some() { 1 } else { threads }
    }

    /// The threads that a run will use; the runtime must be resolved.
    pub fn threads(&self, load: &Load<'_>) -> Result<usize, Error> {
        let worthwhile = load.worthwhile_threads(self.runtime.hosts_lone_neurons());
        let threads = thread_count(self.threads, self.worthwhile(worthwhile))?;
        Ok(if self.runtime == Runtime::Sim { 1 } else { threads })
    }

    /// How the actors of `network` are connected, the rank of each, and those of this process.
    pub fn cast(
        &self,
        network: &Network,
        plan: &Arc<Plan>,
        threads: usize,
    ) -> (Fabric, Vec<usize>, Vec<Group>) {
        let (here, ranks) = self.place();
        let placement = match self.runtime.hosts_lone_neurons() {
            true => Placement::lone(network),
            false => Placement::split(network, plan, (ranks, threads), self.group_size),
        };
        let routes = placement.routes(plan);
        let Placement { groups, homes, ranks } = placement;
        let ours = groups
            .into_iter()
            .enumerate()
            .filter(|(index, _)| ranks.get(*index).is_none_or(|&rank| rank == here));
        let groups = ours.map(|(_, members)| Group::new(plan, network, members)).collect();
        (Fabric { routes, homes, observer: self.observer.clone() }, ranks, groups)
    }

    pub fn host(&self, network: &Network, plan: &Arc<Plan>) -> Result<Host<Group>, Error> {
        let threads = self.threads(&plan.load(network))?;
        let (fabric, ranks, groups) = self.cast(network, plan, threads);
        Ok(self.open(threads, fabric, &ranks, groups)?)
    }

    /// Hosts this process's `actors`; `fabric` and `ranks` describe those of all.
    pub fn open<A: Synaptic<Message: Portable>>(
        &self,
        threads: usize,
        fabric: Fabric,
        ranks: &[usize],
        actors: Vec<A>,
    ) -> Result<Host<A>, RuntimeError> {
        let order = self.order.clone().unwrap_or_else(|| Order::Fifo.seeded(0));
        match &self.cluster {
            Some(cluster) => Host::on_cluster(cluster, &fabric, ranks, actors),
            None => Host::new(self.runtime, threads, fabric, order, actors),
        }
    }
}

impl Venue {
    /// The same with one more observer, if any. Groups tell nothing, so they give way to tasks.
    pub fn heard_by(&self, listener: Option<Arc<dyn Observer>>) -> Self {
        let Some(listener) = listener else { return self.clone() };
        let runtime = if self.runtime.hosts_lone_neurons() { self.runtime } else { Runtime::Tasks };
        let both = self.observer.clone().map(|other| Arc::new(Both(other, listener.clone())) as _);
        Self { runtime, observer: both.or(Some(listener)), ..self.clone() }
    }
}

impl Host<Group> {
    /// All the neurons that it hosts, in the order of their layers.
    pub fn tiers(&self) -> impl Iterator<Item = &Tier> {
        self.actors.iter().flat_map(Group::tiers)
    }
}

struct Both(Arc<dyn Observer>, Arc<dyn Observer>);

impl Observer for Both {
    fn observe(&self, event: &crate::actor::Event<'_>) {
        self.0.observe(event);
        self.1.observe(event);
    }
}
