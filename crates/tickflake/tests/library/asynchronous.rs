use std::{
    pin::pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
    time::Duration,
};

use tickflake::{ErrorKind, Id};

use crate::fixtures::*;

/// An executor with no timer, so that only the generator can wake it.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (mut future, waker) = (pin!(future), Waker::from(Arc::new(Unpark(thread::current()))));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(value) => return value,
            Poll::Pending => thread::park(),
        }
    }
}

#[test]
fn calls_wait_and_time_out_with_no_runtime() {
    let (_folder, builder) = on_directory();
    let generator = block_on(builder.build_async()).unwrap();
    let mut ids = vec![Id::default(); 50_000];
    block_on(generator.fill_async(&mut ids)).unwrap();
    ids.extend((0..50_000).map(|_| block_on(generator.next_id_async()).unwrap()));
    assert_increasing(&ids);

    let frozen = builder.clock(TestClock::new()).max_wait(Duration::from_millis(30)).build().unwrap();
    assert_error(block_on(frozen.fill_async(&mut ids)), ErrorKind::TickExhausted, &[]);
}

#[tokio::test(flavor = "multi_thread")]
async fn many_tasks_share_a_narrow_sequence() {
    let (_folder, builder) = on_directory();
    let generator = builder.layout(layout("time:41,node:10,sequence:4")).build_async().await.unwrap();
    let spawn = |generator: tickflake::Generator| {
        tokio::spawn(
            async move { [generator.next_id_async().await.unwrap(), generator.next_id_async().await.unwrap()] },
        )
    };
    let mut ids = Vec::new();
    for task in (0..1000).map(|_| spawn(generator.clone())).collect::<Vec<_>>() {
        ids.extend(task.await.unwrap());
    }
    assert_distinct(ids);
}

#[tokio::test]
async fn a_waiting_call_leaves_the_thread_free_and_can_be_cancelled_or_closed() {
    let (clock, (_folder, builder)) = (TestClock::new(), on_directory());
    let generator = builder.clock(clock.clone()).build().unwrap();
    take(&generator, 4096);
    assert!(tokio::time::timeout(Duration::from_millis(10), generator.next_id_async()).await.is_err());

    // Nothing is set aside for the cancelled call.
    clock.step(1);
    assert_eq!(generator.layout().decode(take(&generator, 4096)[0]).sequence(), 0);

    let (waiting, closed) = tokio::join!(biased; generator.next_id_async(), async { generator.close() });
    closed.unwrap();
    assert_error(waiting, ErrorKind::Closed, &[]);
}
