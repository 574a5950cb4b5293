use tickflake::Id;

#[test]
fn json_has_strings_and_reads_both_forms() {
    let id = Id::from(1635974121380065285_u64);
    assert_eq!(serde_json::to_string(&id).unwrap(), r#""1635974121380065285""#);
    assert_eq!(serde_json::from_str::<[Id; 2]>(r#"["1635974121380065285", 1635974121380065285]"#).unwrap(), [id; 2]);
}

#[test]
fn rounded_and_negative_numbers_are_refused() {
    for json in ["1.635974121380065e18", "1635974121380065280.0", "-1", "18446744073709551616", r#""12x""#, "null"] {
        assert!(serde_json::from_str::<Id>(json).is_err(), "{json}");
    }
}
