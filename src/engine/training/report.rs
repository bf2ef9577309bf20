//! What training tells of itself.

use serde::{Deserialize, Serialize, Serializer};

use super::Settings;
use crate::actor::{Histogram, Signals, Staleness, Traffic};
use crate::engine::Evaluation;
use crate::{NeuronId, Runtime};

/// The results of one epoch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// Counted from 1.
    pub number: u64,
    /// The steps finished at its end.
    pub steps: u64,
    /// The mean loss of its samples, each as it was when it was taught.
    pub train_loss: f64,
    /// The loss on the confirmation data. It is measured only for a callback or for patience.
    pub test_loss: Option<f64>,
    /// The accuracy there, for classes.
    pub test_accuracy: Option<f64>,
    /// Logical time at its end, on `sim` and in runs with faults or a trace.
    pub virtual_time: Option<u64>,
}

/// Why training ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    /// It ran all its epochs.
    Epochs,
    /// The training loss was low enough.
    Loss,
    /// The confirmation loss stopped falling.
    Patience,
    /// It was told to stop.
    Interrupted,
}

/// The results of training. It serialises to what `neuractor train --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The runtime that was used.
    pub runtime: Runtime,
    /// The most threads that it could use; `pool` starts no more than there are cores.
    pub threads: usize,
    /// The seed.
    pub seed: u64,
    /// Neurons or groups, without the coordinator.
    pub actors: usize,
    /// Epochs finished, including those before a resumption.
    pub epochs: u64,
    /// Steps finished, likewise.
    pub steps: u64,
    /// Why it ended.
    pub stop: Stop,
    /// With patience, the epoch whose network was kept.
    pub best_epoch: Option<u64>,
    /// Rows trained on.
    pub train_samples: usize,
    /// The speed of the training loop, without loading or evaluation.
    pub samples_per_s: f64,
    /// The training loss of the last epoch, or of the best.
    pub train_loss: f64,
    /// The loss on the confirmation data.
    pub test_loss: Option<f64>,
    /// The accuracy there, from 0 to 1, for classes.
    pub test_accuracy: Option<f64>,
    /// All results on the confirmation data.
    pub test: Option<Evaluation>,
    /// See [`Network::weights_digest`](crate::Network::weights_digest).
    pub weights_digest: String,
    /// The signal count.
    pub signals: Signals,
    /// Measured over all neurons.
    #[serde(serialize_with = "staleness")]
    pub staleness: Staleness,
    /// Measured for each layer, by name.
    #[serde(serialize_with = "layer_staleness")]
    pub layer_staleness: Vec<(String, Staleness)>,
    /// Logical time at the end, on `sim` and in runs with faults or a trace.
    pub virtual_time: Option<u64>,
    /// Fates, latencies and queue depths, in the same runs.
    #[serde(serialize_with = "traffic")]
    pub traffic: Option<Traffic>,
    /// The five neurons that received the most signals, with how many, in the same runs.
    pub busiest: Vec<(NeuronId, u64)>,
    /// The settings that were used.
    pub settings: Settings,
    /// Each epoch; past 65,536 of them, evenly spaced ones and the last.
    #[serde(skip)]
    pub history: Vec<Epoch>,
}

impl Report {
    /// The logical time at the end of the first epoch whose training loss was at most `loss`.
    pub fn virtual_time_to(&self, loss: f64) -> Option<u64> {
        self.history.iter().find(|epoch| epoch.train_loss <= loss)?.virtual_time
    }
}

fn staleness<S: Serializer>(staleness: &Staleness, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::json!({ "mean": staleness.mean(), "max": staleness.max() }).serialize(serializer)
}

fn layer_staleness<S: Serializer>(
    layers: &[(String, Staleness)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(layers.iter().map(|(layer, staleness)| {
        serde_json::json!({ "layer": layer, "mean": staleness.mean(), "max": staleness.max() })
    }))
}

fn traffic<S: Serializer>(traffic: &Option<Traffic>, serializer: S) -> Result<S::Ok, S::Error> {
    let spread = |values: &Histogram| {
        let [p50, p90, p99] = [50.0, 90.0, 99.0].map(|percent| values.percentile(percent));
        serde_json::json!({ "p50": p50, "p90": p90, "p99": p99, "max": values.max() })
    };
    let summary = traffic.as_ref().map(|traffic| {
        serde_json::json!({
            "lost": traffic.lost,
            "duplicated": traffic.duplicated,
            "reordered": traffic.reordered,
            "noisy": traffic.noisy,
            "latency": spread(&traffic.latency),
            "queue_depth": spread(&traffic.queue_depth),
        })
    });
    summary.serialize(serializer)
}
