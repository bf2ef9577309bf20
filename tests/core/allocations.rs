#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use neuractor::{CrossEntropy, Identity, Max, Network, Predictor, Relu};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged, and counting does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn only_the_first_prediction_allocates() {
    let hidden = Network::builder(100).layer(70, Relu).density(0.5);
    // The second sees each input apart, so its layers exchange messages.
    for hidden in [hidden.clone(), hidden.input_function(Max)] {
        let builder = hidden.layer(10, Identity).skip_from("input").loss(CrossEntropy);
        let mut predictor = Predictor::from(builder.build().unwrap());
        let mut allocations_of_call = || {
            let before = ALLOCATIONS.get();
            predictor.predict_into(&[0.5; 100], &mut [0.0; 10]).unwrap();
            ALLOCATIONS.get() - before
        };
        assert!(allocations_of_call() > 0);
        assert_eq!([(); 5].map(|()| allocations_of_call()), [0; 5]);
    }
}
