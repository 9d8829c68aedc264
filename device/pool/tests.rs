use std::sync::mpsc;

use opencl3::event::{CL_COMPLETE, create_user_event, set_user_event_status};

use super::*;
use crate::Device;
use crate::driver::QueueKind;
use crate::event::Event;
use crate::queue::Queue;

const HOST: Placement = Placement::Host;

#[test]
fn a_returned_buffer_is_reused_for_its_size() {
    let pool = Pool::new(None, 1 << 20);
    let address = pool.lease(HOST, 5000).unwrap().host().as_ptr();
    assert_eq!(pool.lease(HOST, 8192).unwrap().host().as_ptr(), address);
    let Statistics { allocations, reuses, reserved_bytes, leased_bytes, .. } =
        *pool.statistics.lock();
    assert_eq!((allocations, reuses, reserved_bytes, leased_bytes), (1, 1, 8192, 0));
}

#[test]
fn idle_buffers_make_room_for_another_size() {
    let pool = Pool::new(None, 4 * PAGE);
    drop([(); 4].map(|()| pool.lease(HOST, PAGE).unwrap()));
    drop(pool.lease(HOST, 4 * PAGE).unwrap());
    assert_eq!(pool.statistics.lock().peak_bytes, 4 * PAGE);
    pool.set_budget(PAGE);
    assert_eq!(pool.statistics.lock().reserved_bytes, 0);
}

/// Ends the period, and leases a size that the pool lacks. Returns the other pages that it then has.
fn pages_after_growing(pool: &Arc<Pool>, pages: usize) -> usize {
    pool.state.lock().period_start -= SURPLUS_PERIOD;
    drop(pool.lease(HOST, pages * PAGE).unwrap());
    pool.statistics.lock().reserved_bytes / PAGE - pages
}

#[test]
fn a_growing_pool_frees_what_a_whole_period_did_not_need() {
    let pool = Pool::new(None, 1 << 20);
    let burst = |count| drop(Vec::from_iter((0..count).map(|_| pool.lease(HOST, PAGE).unwrap())));
    burst(9);
    assert_eq!(pages_after_growing(&pool, 2), 9);
    burst(3);
    // Within a period nothing is freed.
    drop(pool.lease(HOST, 4 * PAGE).unwrap());
    assert_eq!(pool.statistics.lock().reserved_bytes, (9 + 2 + 4) * PAGE);
    assert_eq!(pages_after_growing(&pool, 8), 3 + 2 + 4);
    assert_eq!(pages_after_growing(&pool, 16), 8);
    pool.free_idle();
    assert_eq!(pages_after_growing(&pool, 1), 0);
}

#[test]
fn a_growing_pool_keeps_the_buffers_that_a_stream_may_have_in_flight() {
    let device = Device::for_test();
    let pool = Pool::new(Some(device.context.opencl().unwrap().clone()), 1 << 20);
    drop([(); 9].map(|()| pool.lease(Placement::Device, PAGE).unwrap()));
    assert_eq!(pages_after_growing(&pool, 2), 9);
    drop(pool.lease(Placement::Device, PAGE).unwrap());
    assert_eq!(pages_after_growing(&pool, 4), IN_FLIGHT + 2);
}

#[test]
fn a_full_pool_waits_for_a_lease_to_return() {
    let pool = Pool::new(None, PAGE);
    let held = pool.lease(HOST, PAGE).unwrap();
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| pool.lease(HOST, PAGE).map(drop));
        while pool.statistics.lock().waits == 0 {
            std::thread::yield_now();
        }
        drop(held);
        waiter.join().unwrap().unwrap();
    });
}

#[test]
fn holders_that_wait_for_each_other_get_an_error() {
    let pool = Pool::new(None, 2 * PAGE);
    let held = [(); 2].map(|()| pool.lease(HOST, PAGE).unwrap());
    let errors: Vec<_> = std::thread::scope(|scope| {
        let waiters = [(); 2].map(|()| scope.spawn(|| pool.lease(HOST, PAGE).err()));
        waiters.into_iter().filter_map(|waiter| waiter.join().unwrap()).collect()
    });
    assert_eq!(errors.iter().map(Error::kind).collect::<Vec<_>>(), [ErrorKind::Memory; 2]);
    drop(held);
    assert!(pool.lease(HOST, usize::MAX).is_err() && pool.lease(HOST, 2 * PAGE).is_ok());
}

#[test]
fn a_buffer_is_not_reused_before_its_last_event() {
    let device = Device::for_test();
    let driver = device.context.opencl().unwrap();
    let pool = Pool::new(Some(driver.clone()), PAGE);
    let raw = create_user_event(driver.context.raw()).unwrap();
    let queue = Queue::new(&driver.context, &driver.shared).unwrap();
    // SAFETY: the new reference is ours.
    let event = unsafe { Event::new(raw, "clCreateUserEvent", queue, Ok(()), Vec::new()) };
    pool.lease(Placement::Device, PAGE).unwrap().record(QueueKind::Compute, &event, true);

    let (sender, leased) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| sender.send(pool.lease(Placement::Device, PAGE).is_ok()));
        let early = leased.recv_timeout(Duration::from_millis(200));
        set_user_event_status(event.raw(), CL_COMPLETE).unwrap();
        assert!(early.is_err() && leased.recv().unwrap());
    });
    assert_eq!(pool.statistics.lock().allocations, 1);
}
