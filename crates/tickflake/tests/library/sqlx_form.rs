use sqlx::{Connection, SqliteConnection, query, query_scalar};
use tickflake::Id;

#[tokio::test]
async fn an_id_is_a_bigint() {
    let mut database = SqliteConnection::connect("sqlite::memory:").await.unwrap();
    query("CREATE TABLE t (id BIGINT PRIMARY KEY)").execute(&mut database).await.unwrap();
    let insert = |bits: u64| query("INSERT INTO t VALUES (?)").bind(Id::from(bits));
    insert(i64::MAX as u64).execute(&mut database).await.unwrap();

    let stored: (Id, i64) = sqlx::query_as("SELECT id, id FROM t").fetch_one(&mut database).await.unwrap();
    assert_eq!(stored, (Id::from(i64::MAX as u64), i64::MAX));
    assert!(insert(1 << 63).execute(&mut database).await.unwrap_err().to_string().contains("signed 64-bit"));
    assert!(query_scalar::<_, Id>("SELECT -1").fetch_one(&mut database).await.is_err());
}
