//! Criterion benches of the kernels and the mailboxes, each through a network that does little else.

use criterion::{BenchmarkId, Criterion, Throughput};
use neuractor::kernel::random::Stream;
use neuractor::{Dataset, Identity, Network, Optimizer, Predictor, Runtime, Scale, Trainer};

const ROWS: usize = 256;

fn noise(network: &Network) -> Dataset {
    let mut stream = Stream::new(1, "bench");
    let mut draw =
        |count: usize| (0..ROWS * count).map(|_| stream.unit() as f32 - 0.5).collect::<Vec<_>>();
    let (inputs, outputs) = (network.input_count(), network.output_count());
    Dataset::from_slices(&draw(inputs), inputs, &draw(outputs), outputs).expect("the sizes match")
}

/// Times one epoch at a time.
fn train(bencher: &mut criterion::Bencher<'_>, trainer: Trainer<'_>, network: &Network) {
    let trainer = trainer.scale(Scale::None).holdout(0.0).epochs(u64::MAX);
    let mut training = trainer.start(network, &noise(network)).expect("it can train");
    bencher.iter(|| training.run_epoch().expect("it does not diverge"));
}

/// One layer on one thread; an element is one synapse for one sample.
fn kernels(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("kernels");
    for (inputs, outputs, density) in [(784, 256, 1.0), (128, 10, 1.0), (2048, 2048, 0.02)] {
        let network = Network::builder(inputs)
            .layer(outputs, Identity)
            .density(density)
            .build()
            .expect("it is valid");
        let shape = format!("{inputs}x{outputs} at {density}");
        group.throughput(Throughput::Elements((ROWS * network.synapse_count()) as u64));
        let (mut predictor, data) = (Predictor::new(&network).threads(1), noise(&network));
        group.bench_function(BenchmarkId::new("forward", &shape), |b| {
            b.iter(|| predictor.predict_all(&data))
        });
        for (name, optimizer, batch) in [
            ("sgd, batch 1", Optimizer::sgd(1e-4), 1),
            ("sgd, batch 64", Optimizer::sgd(1e-4), 64),
            ("adam, batch 64", Optimizer::adam(1e-4), 64),
        ] {
            let trainer = Trainer::new().optimizer(optimizer).batch(batch).threads(1);
            group.bench_function(BenchmarkId::new(name, &shape), |b| {
                train(b, trainer.clone(), &network)
            });
        }
    }
}

/// A chain of single neurons; an element is one message.
fn mailboxes(criterion: &mut Criterion) {
    const NEURONS: usize = 32;
    let chain = (0..NEURONS).fold(Network::builder(1), |chain, _| chain.layer(1, Identity));
    let chain = chain.build().expect("it is valid");
    let mut group = criterion.benchmark_group("mailboxes");
    group.throughput(Throughput::Elements((ROWS * 2 * NEURONS) as u64));
    for runtime in [Runtime::Pool, Runtime::Tasks, Runtime::Sim] {
        // Left to itself, `pool` would put the whole chain in one group.
        let trainer = Trainer::new().runtime(runtime).group_size(1);
        let trainer = trainer.optimizer(Optimizer::sgd(0.0)).batch(1);
        group.bench_function(runtime.to_string(), |b| train(b, trainer.clone(), &chain));
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    kernels(&mut criterion);
    mailboxes(&mut criterion);
    criterion.final_summary();
}
