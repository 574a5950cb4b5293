//! A file's bytes as UTF-8, or as they are if they are in some other one-byte encoding.

use std::{
    fs::File,
    io::{self, Cursor, IsTerminal, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytes;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub struct Input {
    pub bytes: Box<dyn Read>,
    /// Hidden unless stderr is a terminal.
    pub progress: ProgressBar,
}

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

impl Input {
    pub fn open(path: &Path) -> Result<Self, String> {
        let unreadable = |cause| format!("cannot read it: {cause}; give the path of a text file");
        let (mut source, length): (Box<dyn Read>, _) = if is_stdin(path) {
            (Box::new(io::stdin()), None)
        } else {
            let file = File::open(path).map_err(unreadable)?;
            let length = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
            (Box::new(file), length)
        };
        let mut start = Vec::new();
        source.by_ref().take(4).read_to_end(&mut start).map_err(unreadable)?;
        let missing_mark: &[u8] = match start[..] {
            [b'P', b'K', 3, 4] | [0xd0, 0xcf, 0x11, 0xe0] => {
                return Err("it is a workbook or an archive; save it as CSV".into());
            }
            [0x1f, 0x8b, ..] => {
                return Err("it is compressed; pipe it through `gzip -dc`, and give - as the file".into());
            }
            [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] => return Err("it is UTF-32; save it as UTF-8".into()),
            [1..=255, 0, 1..=255, 0] => b"\xff\xfe",
            [0, 1..=255, 0, 1..=255] => b"\xfe\xff",
            _ => b"",
        };
        if start.starts_with("\u{feff}".as_bytes()) {
            start.drain(..3);
        }

        let progress = progress_bar(length);
        let whole = Cursor::new([missing_mark, &start].concat()).chain(progress.wrap_read(source));
        Ok(Self { bytes: Box::new(DecodeReaderBytes::new(whole)), progress })
    }
}

fn progress_bar(length: Option<u64>) -> ProgressBar {
    let (bar, template) = match length {
        _ if !io::stderr().is_terminal() => return ProgressBar::hidden(),
        Some(length) => (ProgressBar::new(length), "{wide_bar} {percent}% of {total_bytes}, {eta} left"),
        None => (ProgressBar::no_length(), "{bytes} read"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("a valid template"))
        .with_finish(ProgressFinish::AndClear)
}
