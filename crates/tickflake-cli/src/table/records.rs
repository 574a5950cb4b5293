//! Splits text into records and cells. Unlike a CSV library it keeps each record's own bytes, blank
//! lines included, and one stray quote does not swallow the rows after it.

use std::{io::Read, ops::Range};

use memchr::{memchr, memchr_iter, memchr3};

pub const MAX_RECORD_BYTES: usize = 1 << 20;
const READ_SIZE: usize = 128 << 10;
const READ_AHEAD: usize = 32 << 10;
const SAMPLE_LINES: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// `read` is `None` for a file with one column.
    Delimited {
        read: Option<u8>,
        written: u8,
    },
    JsonLines,
}

pub struct Record<'a> {
    /// Without its line ending.
    pub raw: &'a [u8],
    pub has_stray_quote: bool,
    pub lines: u64,
    /// What has been read beyond it.
    rest: &'a [u8],
    is_whole: bool,
}

/// The record at the front of `data`, or `None` if more data is needed to find its end.
#[inline]
pub fn split<'a>(data: &'a [u8], syntax: Syntax, is_whole: bool, cells: &mut Vec<Range<usize>>) -> Option<Record<'a>> {
    let (delimiter, has_quotes) = match syntax {
        Syntax::Delimited { read, .. } => (read.unwrap_or(b'\n'), true),
        Syntax::JsonLines => (b'\n', false),
    };
    cells.clear();
    let (mut start, mut lines, mut has_stray_quote) = (0, 1, false);
    loop {
        let mut from = start + data[start..].iter().take_while(|&&byte| byte == b' ').count();
        if has_quotes && data.get(from) == Some(&b'"') {
            match quoted_length(&data[from..], delimiter, is_whole)? {
                Some((length, line_breaks)) => (from, lines) = (from + length, lines + line_breaks),
                None => has_stray_quote = true,
            }
        }
        let end = memchr3(delimiter, b'\n', b'\r', &data[from..]).map_or(data.len(), |found| from + found);
        cells.push(start..end);
        let ending = match data[end..] {
            [] | [b'\r'] if !is_whole => return None,
            [] => 0,
            [b'\r', b'\n', ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            _ => {
                start = end + 1;
                continue;
            }
        };
        return (end + ending > 0).then_some(Record {
            raw: &data[..end],
            has_stray_quote,
            lines,
            rest: &data[end + ending..],
            is_whole,
        });
    }
}

/// The length of the quoted text at the front and its line breaks, or `Some(None)` if the quote is a stray.
fn quoted_length(data: &[u8], delimiter: u8, is_whole: bool) -> Option<Option<(usize, u64)>> {
    let mut end = 1;
    loop {
        let Some(found) = memchr(b'"', &data[end..]) else { return is_whole.then_some(None) };
        end += found + 1;
        if data.get(end) != Some(&b'"') {
            break;
        }
        end += 1;
    }
    let next = data[end..].iter().find(|&&byte| byte != b' ');
    if next.is_none() && !is_whole {
        return None;
    }
    let line_breaks = memchr_iter(b'\n', &data[..end]).count() as u64;
    let ends_the_cell = next.is_none_or(|byte| [delimiter, b'\n', b'\r'].contains(byte));
    Some((ends_the_cell || line_breaks == 0).then_some((end, line_breaks)))
}

/// The records of `data`, each with its cells.
pub fn split_all(mut data: &[u8], syntax: Syntax, is_whole: bool) -> impl Iterator<Item = Vec<&[u8]>> {
    std::iter::from_fn(move || {
        let mut cells = Vec::new();
        let record = split(data, syntax, is_whole, &mut cells)?;
        data = record.rest;
        Some(cells.into_iter().map(|cell| &record.raw[cell]).collect())
    })
}

impl<'a> Record<'a> {
    /// The records after this one, for at least [`READ_AHEAD`] bytes.
    pub fn following(&self, syntax: Syntax) -> impl Iterator<Item = Vec<&'a [u8]>> + use<'a> {
        split_all(self.rest, syntax, self.is_whole)
    }
}

pub struct Records {
    input: Box<dyn Read>,
    buffer: Vec<u8>,
    start: usize,
    is_whole: bool,
    line: u64,
}

impl Records {
    pub fn new(input: Box<dyn Read>) -> Self {
        Self { input, buffer: Vec::new(), start: 0, is_whole: false, line: 1 }
    }

    /// The start of the input, and whether that is all of it.
    pub fn sample(&mut self) -> Result<(&[u8], bool), String> {
        while !self.is_whole
            && self.buffer.len() <= 2 * MAX_RECORD_BYTES
            && memchr_iter(b'\n', &self.buffer).count() < SAMPLE_LINES
        {
            self.read_more()?;
        }
        Ok((&self.buffer, self.is_whole))
    }

    /// Gives each record to `visit` with its line number and cells.
    #[inline]
    pub fn for_each<E>(
        &mut self,
        syntax: Syntax,
        problem: impl Fn(String) -> E,
        mut visit: impl FnMut(u64, &Record<'_>, &[Range<usize>]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut cells = Vec::new();
        loop {
            let record = split(&self.buffer[self.start..], syntax, self.is_whole, &mut cells);
            if record.as_ref().map_or(self.buffer.len() - self.start, |record| record.raw.len()) > MAX_RECORD_BYTES {
                return Err(problem(too_long(self.line)));
            }
            match record.filter(|record| self.is_whole || record.rest.len() >= READ_AHEAD) {
                Some(record) => {
                    visit(self.line, &record, &cells)?;
                    (self.start, self.line) = (self.buffer.len() - record.rest.len(), self.line + record.lines);
                }
                None if self.is_whole => return Ok(()),
                None => self.read_more().map_err(&problem)?,
            }
        }
    }

    fn read_more(&mut self) -> Result<(), String> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let read = self.input.by_ref().take(READ_SIZE as u64).read_to_end(&mut self.buffer);
        self.is_whole = read.map_err(|cause| format!("cannot read it: {cause}"))? < READ_SIZE;
        Ok(())
    }
}

pub fn too_long(line: u64) -> String {
    format!("the record at line {line} is over the limit of 1 MiB; look for a quote that is never closed")
}
