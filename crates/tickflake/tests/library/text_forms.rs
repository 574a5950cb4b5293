use proptest::prelude::*;
use tickflake::{ErrorKind::InvalidInput, Format, Id};

use crate::fixtures::assert_error;

const FIXED: [Format; 3] = [Format::Hex, Format::Base32, Format::Base62];

#[test]
fn boundary_values_have_a_fixed_width_and_read_back() {
    for (bits, texts) in [
        (0, ["0000000000000000", "0000000000000", "00000000000"]),
        (31, ["000000000000001f", "000000000000Z", "0000000000V"]),
        (32, ["0000000000000020", "0000000000010", "0000000000W"]),
        (61, ["000000000000003d", "000000000001X", "0000000000z"]),
        (62, ["000000000000003e", "000000000001Y", "00000000010"]),
        (1 << 53, ["0020000000000000", "0080000000000", "00fFgnDxSe8"]),
        ((1 << 63) - 1, ["7fffffffffffffff", "7ZZZZZZZZZZZZ", "AzL8n0Y58m7"]),
    ] {
        for (format, text) in FIXED.into_iter().zip(texts) {
            assert_eq!(Id::from(bits).encode(format).as_str(), text);
            assert_eq!(Id::parse(text, format).unwrap().as_u64(), bits);
        }
    }
}

proptest! {
    #[test]
    fn text_order_is_number_order(a: u64, b: u64, shift in 0..64) {
        let (a, b) = (Id::from(a >> shift), Id::from(b >> shift));
        for format in FIXED {
            prop_assert_eq!(a.encode(format).as_str().cmp(b.encode(format).as_str()), a.cmp(&b));
        }
    }

    #[test]
    fn every_form_reads_back_and_is_recognised(bits: u64, shift in 0..64) {
        let id = Id::from(bits >> shift);
        prop_assert_eq!(id.to_string(), id.encode(Format::Decimal).to_string());
        for format in FIXED.into_iter().chain([Format::Decimal]) {
            let text = id.encode(format);
            prop_assert_eq!(Id::parse(text.as_str(), format).unwrap(), id);
            let all_digits = text.as_bytes().iter().all(u8::is_ascii_digit);
            prop_assert_eq!(Format::detect(text.as_str()), if all_digits { Format::Decimal } else { format });
        }
    }

    #[test]
    fn any_text_is_read_or_refused(text in "[0-9a-zA-Z]{0,22}|\\PC{0,20}") {
        if let Err(error) = Id::parse(&text, Format::detect(&text)) {
            prop_assert_eq!(error.kind(), InvalidInput);
        }
    }
}

#[test]
fn other_spellings_are_read() {
    assert_eq!(Id::parse("0x00000000000000FF", Format::Hex).unwrap().as_u64(), 255);
    assert_eq!(Id::parse("oOo0000000iLz", Format::Base32).unwrap().as_u64(), 1024 + 32 + 31);
}

#[test]
fn bad_text_is_refused_with_the_position_or_the_limit() {
    for (text, format, part) in [
        ("", Format::Decimal, "0 to 18446744073709551615"),
        ("-1", Format::Decimal, "character 1"),
        ("1.63597E+18", Format::Decimal, "character 2"),
        ("18446744073709551616", Format::Decimal, "0 to 18446744073709551615"),
        ("ff", Format::Hex, "all 16"),
        ("000000000000U", Format::Base32, "character 13"),
        ("G000000000000", Format::Base32, "FZZZZZZZZZZZZ"),
        ("LygHa16AHYG", Format::Base62, "LygHa16AHYF"),
    ] {
        assert_error(Id::parse(text, format), InvalidInput, &[text, part]);
    }
}

#[test]
fn signed_conversions_are_checked() {
    assert_eq!(i64::try_from(Id::try_from(i64::MAX).unwrap()).unwrap(), i64::MAX);
    assert_error(Id::try_from(-1_i64), InvalidInput, &["-1"]);
    assert_error(i64::try_from(Id::from(1_u64 << 63)), InvalidInput, &["9223372036854775808"]);
}
