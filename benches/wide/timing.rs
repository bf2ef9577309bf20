//! Interleaved medians, and how they depend on the threads.

use std::time::Instant;

use super::Outcome;

const ROUNDS: usize = 7;

/// The median seconds of `work` on each of `subjects`, which take turns after one warm-up.
pub fn medians<T>(
    subjects: &mut [T],
    mut work: impl FnMut(&mut T) -> Outcome<()>,
) -> Outcome<Vec<f64>> {
    let mut times = vec![Vec::new(); subjects.len()];
    for _ in 0..=ROUNDS {
        for (subject, times) in subjects.iter_mut().zip(&mut times) {
            let start = Instant::now();
            work(subject)?;
            times.push(start.elapsed().as_secs_f64());
        }
    }
    times.iter_mut().for_each(|times| times[1..].sort_by(f64::total_cmp));
    Ok(times.iter().map(|times| times[1 + ROUNDS / 2]).collect())
}

pub fn median(mut work: impl FnMut() -> Outcome<()>) -> Outcome<f64> {
    Ok(medians(&mut [()], |()| work())?[0])
}

/// Seconds with the default threads, and how that compares.
pub struct ByThreads {
    pub seconds: f64,
    /// One thread, one for each core, and four for each core, as multiples of the default's time.
    others: [f64; 3],
}

impl ByThreads {
    pub fn measure<T>(
        start: impl Fn(Option<usize>) -> Outcome<T>,
        work: impl FnMut(&mut T) -> Outcome<()>,
    ) -> Outcome<Self> {
        let cores = std::thread::available_parallelism()?.get();
        let subjects = [None, Some(1), Some(cores), Some(4 * cores)].into_iter().map(start);
        let times = medians(&mut subjects.collect::<Outcome<Vec<_>>>()?, work)?;
        Ok(Self { seconds: times[0], others: [1, 2, 3].map(|at| times[at] / times[0]) })
    }
}

/// Marks a default that is more than a tenth slower than another choice.
impl std::fmt::Display for ByThreads {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [one, cores, crowded] = self.others;
        let mark = if one.min(cores).min(crowded) * 1.1 < 1.0 { '!' } else { ' ' };
        write!(f, "{one:5.2}{cores:5.2}{crowded:5.2}{mark}")
    }
}
