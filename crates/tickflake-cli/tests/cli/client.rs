//! `tickflake-client`, against real replicas.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    thread,
    time::Duration,
};

use tickflake::{ErrorKind, Id, Timestamp, WideKind};
use tickflake_client::Client;
use tickflake_lab::{Service, eventually, free_port};

use crate::{sandbox::*, serve::metric};

const PATIENT: Duration = Duration::from_secs(60);

fn client(urls: &str) -> Client {
    Client::builder(urls).timeout(PATIENT).build().unwrap()
}

#[test]
fn killing_or_restarting_each_of_three_replicas_under_load_fails_no_call_and_repeats_no_id() {
    let sandbox = Sandbox::new();
    let start = |port: u16| {
        sandbox.serve(&format!("--listen 127.0.0.1:{port} --threads 1 --layout time:41,node:10,sequence:7"))
    };
    let ports = [(); 3].map(|()| free_port());
    let mut replicas = ports.map(start);
    let urls = replicas.iter().map(|replica| &*replica.url).collect::<Vec<_>>().join(",");
    let shared = client(&urls);
    let eager = Client::builder(&urls).timeout(PATIENT).max_age(Duration::ZERO).build().unwrap();
    let users = [(shared.clone(), 1), (shared, 1), (client(&urls), 300), (eager, 1)];

    let (stop, calls) = (AtomicBool::new(false), [const { AtomicU64::new(0) }; 4]);
    let load = |(client, batch): &(Client, usize), calls: &AtomicU64| {
        let mut all = Vec::new();
        while !stop.load(SeqCst) && all.len() < 50_000_000 {
            let mut ids = vec![Id::default(); *batch];
            client.fill(&mut ids).unwrap();
            all.extend(ids.into_iter().map(u64::from));
            calls.fetch_add(1, SeqCst);
        }
        all
    };
    let let_all_work = || {
        for (calls, wanted) in calls
            .iter()
            .zip([20_000, 20_000, 100, 20])
            .map(|(calls, more)| (calls, calls.load(SeqCst) + more))
            .collect::<Vec<_>>()
        {
            eventually(|| (calls.load(SeqCst) >= wanted).then_some(()).ok_or("a user has stopped"));
        }
    };
    thread::scope(|scope| {
        let users: Vec<_> = users.iter().zip(&calls).map(|(user, calls)| scope.spawn(|| load(user, calls))).collect();
        let faults: [fn(&mut Service); 2] =
            [|replica| (replica.process.signal(libc::SIGKILL), _ = replica.process.wait()).0, Service::stop];
        for (fault, index) in faults.iter().flat_map(|fault| (0..3).map(move |index| (fault, index))) {
            let_all_work();
            fault(&mut replicas[index]);
            let_all_work();
            replicas[index] = start(ports[index]);
        }
        stop.store(true, SeqCst);
        assert_distinct(users.into_iter().flat_map(|user| user.join().unwrap()).collect());
    });
}

#[test]
fn a_frozen_replica_is_left_and_no_replica_is_an_error_by_the_deadline() {
    let sandbox = Sandbox::new();
    let mut replicas = [sandbox.serve(""), sandbox.serve("")];
    let builder = Client::builder(format!("{},{}", replicas[0].url, replicas[1].url)).max_age(Duration::ZERO);
    let client = eventually(|| builder.clone().timeout(Duration::from_secs(6)).build());
    for frozen in [0, 1] {
        replicas[frozen].process.signal(libc::SIGSTOP);
        client.next_id().unwrap();
        replicas[frozen].process.signal(libc::SIGCONT);
    }
    let urls = replicas.map(|replica| replica.url);
    let error = client.next_id().unwrap_err();
    assert!(
        error.kind() == ErrorKind::Service
            && error.retry_after().is_some()
            && urls.iter().all(|url| error.to_string().contains(url)),
        "{error}"
    );
    sandbox.run(&format!("new --server {}", urls[0])).assert_fails(75, &[&urls[0]]);
    sandbox.run("new --server http://me:hunter2@127.0.0.1:1").assert_fails(2, &["no user"]);
}

#[test]
fn prefetch_follows_demand_and_drops_old_ids() {
    let sandbox = Sandbox::new();
    let service = sandbox.serve("");
    let client = Client::builder(&service.url).timeout(PATIENT).max_age(Duration::from_millis(400)).build().unwrap();
    let issued = || metric(&service, "ids_issued_total{kind=\"snowflake\"}").unwrap();
    client.next_id().unwrap();
    assert_eq!(issued(), 1.0);

    let mut taken = 1.0;
    eventually(|| {
        assert_increasing(&(0..5000).map(|_| client.next_id().unwrap()).collect::<Vec<_>>());
        taken += 5000.0;
        (issued() > taken).then_some(()).ok_or("nothing is fetched ahead")
    });
    let paused = Timestamp::now();
    thread::sleep(Duration::from_millis(900));
    assert!(client.layout().decode(client.next_id().unwrap()).time().unix_ms() >= paused.unix_ms() + 490);
}

#[test]
fn a_forked_child_uses_none_of_its_parents_ids() {
    let sandbox = Sandbox::new();
    let service = sandbox.serve("");
    let client = Client::builder(&service.url).timeout(PATIENT).max_age(PATIENT).build().unwrap();
    let draw = || (0..1000).map(|_| client.next_id().map(u64::from)).collect::<Result<Vec<_>, _>>();
    let mut ids = draw().unwrap();
    for index in 0..10 {
        let (path, mut status) = (sandbox.path(&index.to_string()), -1);
        // SAFETY: the child uses only the client and a file, and ends with `_exit`.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(2 * PATIENT.as_secs() as u32);
                libc::_exit(
                    draw().map_or(1, |ids| std::fs::write(&path, serde_json::to_vec(&ids).unwrap()).is_err().into()),
                );
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!(status, 0);
        ids.extend(serde_json::from_slice::<Vec<u64>>(&std::fs::read(path).unwrap()).unwrap());
        ids.extend(draw().unwrap());
    }
    assert_distinct(ids);
}

#[tokio::test]
async fn every_kind_can_be_awaited_and_a_strange_replica_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("key", "5f".repeat(32));
    let service = sandbox.serve("--layout instagram --key-file key");
    let client = Client::builder(&service.url).timeout(PATIENT).build_async().await.unwrap();
    assert_eq!(client.next_id_async().await.unwrap_err().kind(), ErrorKind::InvalidInput);
    let (sharded, mask) = (client.shard(7).unwrap(), tickflake::Mask::new(&[0x5f; 32]));
    let masked = sharded.masked().unwrap().next_id_async().await.unwrap();
    for id in [sharded.next_id_async().await.unwrap(), mask.unmask(masked).unwrap()] {
        assert_eq!(client.layout().decode(id).field("shard"), Some(7));
    }
    assert!(client.next_wide_ids_async(WideKind::Ulid, 5000).await.unwrap().is_sorted());
    assert_eq!(client.sequence("orders").next_id_async().await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(sandbox.run(&format!("new -n 2 --kind uuid7 --server {}", service.url)).lines()[1].len(), 36);

    let address = service.address().to_owned();
    drop(service);
    let _other = sandbox.serve(&format!("--listen {address}"));
    assert!(
        sharded
            .shard(8)
            .unwrap()
            .next_id_async()
            .await
            .unwrap_err()
            .to_string()
            .contains("list only replicas of one namespace")
    );
}
