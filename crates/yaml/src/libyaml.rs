//! A safe face for libyaml's parser.
//!
//! kubectl's parser is a port of libyaml, so the two accept the same texts. The parsers with a safe
//! interface follow YAML 1.2, and refuse such things as `[apply, -f, -]`.

#![expect(unsafe_code, reason = "the library has the interface of C")]

use std::borrow::Cow;
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::slice;

use libyaml_rs as sys;

use crate::error::{self, Error};
use crate::node::Content;
use crate::position::{Chunk, Mark, Position, Span};
use crate::scalar;

pub(super) struct Event<'t> {
    pub kind: Kind<'t>,
    pub anchor: Option<String>,
    pub span: Span,
}

pub(super) enum Kind<'t> {
    Scalar(Content<'t>),
    /// A `<<` that merges, if it is a key.
    MergeKey,
    Alias(String),
    ListStart,
    MapStart,
    /// The end of a list or a map.
    End,
    /// The start of the text, or either end of a document.
    Boundary,
    EndOfText,
}

pub(super) struct Parser<'t> {
    /// The C parser points to itself and into `_input`, so it stays behind a raw pointer.
    raw: *mut sys::yaml_parser_t,
    _input: Cow<'t, str>,
    text: &'t str,
    origin: Mark,
}

impl<'t> Parser<'t> {
    pub fn new(&Chunk { text, start: origin, .. }: &Chunk<'t>) -> Self {
        // kubectl ends the last line, which shows in a block scalar.
        let input: Cow<'_, str> =
            if text.ends_with('\n') { text.into() } else { format!("{text}\n").into() };
        let raw = Box::into_raw(Box::<sys::yaml_parser_t>::new_uninit()).cast();
        // SAFETY: `raw` has room for a parser. The bytes of `input` neither move nor change before
        // `drop` deletes it.
        unsafe {
            assert!(sys::yaml_parser_initialize(raw).ok, "it aborts if memory runs out");
            sys::yaml_parser_set_encoding(raw, sys::YAML_UTF8_ENCODING);
            sys::yaml_parser_set_input_string(raw, input.as_ptr(), input.len() as u64);
        }
        Self { raw, _input: input, text, origin }
    }

    pub fn next(&mut self) -> Result<Event<'t>, Error> {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: the parser is initialised, and on success so is the event. It is deleted once,
        // after all that it owns has been copied.
        unsafe {
            if sys::yaml_parser_parse(self.raw, raw.as_mut_ptr()).fail {
                return Err(self.error());
            }
            let event = self.copy(raw.assume_init_ref());
            sys::yaml_event_delete(raw.as_mut_ptr());
            event
        }
    }

    /// # Safety
    ///
    /// `raw` must be from the parser, and not yet deleted.
    unsafe fn copy(&self, raw: &sys::yaml_event_t) -> Result<Event<'t>, Error> {
        let mut span = Span { start: self.mark(raw.start_mark), end: self.mark(raw.end_mark) };
        // SAFETY: the type names the union's field. Its names are null or end in a zero, and a
        // scalar has `length` bytes.
        let (kind, anchor) = unsafe {
            match raw.type_ {
                sys::YAML_SCALAR_EVENT => {
                    let scalar = raw.data.scalar;
                    let bytes = slice::from_raw_parts(scalar.value, scalar.length as usize);
                    let is_plain = scalar.style == sys::YAML_PLAIN_SCALAR_STYLE;
                    let text = self.borrow_or_copy(bytes, raw.start_mark.index as usize);
                    if matches!(
                        scalar.style,
                        sys::YAML_LITERAL_SCALAR_STYLE | sys::YAML_FOLDED_SCALAR_STYLE
                    ) {
                        span.end = self.end_of_block_scalar(span, &text);
                    }
                    let tag = name(scalar.tag);
                    let kind = match scalar::is_merge_key(&text, is_plain, tag.as_deref()) {
                        true => Ok(Kind::MergeKey),
                        false => scalar::resolve(text, is_plain, tag.as_deref()).map(Kind::Scalar),
                    };
                    (kind.or_else(|problem| span.fail(problem))?, name(scalar.anchor))
                }
                sys::YAML_ALIAS_EVENT => {
                    (Kind::Alias(name(raw.data.alias.anchor).unwrap_or_default()), None)
                }
                sys::YAML_SEQUENCE_START_EVENT => {
                    (Kind::ListStart, name(raw.data.sequence_start.anchor))
                }
                sys::YAML_MAPPING_START_EVENT => {
                    (Kind::MapStart, name(raw.data.mapping_start.anchor))
                }
                sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT => (Kind::End, None),
                sys::YAML_STREAM_END_EVENT | sys::YAML_NO_EVENT => (Kind::EndOfText, None),
                _ => (Kind::Boundary, None),
            }
        };
        Ok(Event { kind, anchor, span })
    }

    /// Most scalars are written just as they read.
    fn borrow_or_copy(&self, bytes: &[u8], start: usize) -> Cow<'t, str> {
        match self.text.get(start..start + bytes.len()) {
            Some(written) if written.as_bytes() == bytes => written.into(),
            _ => String::from_utf8_lossy(bytes).into_owned().into(),
        }
    }

    /// libyaml ends a block scalar after the empty lines below it, even if they are not its own.
    fn end_of_block_scalar(&self, span: Span, value: &str) -> Mark {
        let [start, end] =
            [span.start, span.end].map(|it| (it.offset - self.origin.offset) as usize);
        let written = self.text.get(start..end).unwrap_or_default();
        span.start.after(match written.strip_suffix('\n').filter(|_| value.ends_with("\n\n")) {
            Some(kept) => kept.strip_suffix('\r').unwrap_or(kept),
            None => written.trim_ascii_end(),
        })
    }

    fn mark(&self, mark: sys::yaml_mark_t) -> Mark {
        let Mark { position: origin, offset } = self.origin;
        let column = mark.column as u32 + if mark.line == 0 { origin.column } else { 1 };
        let position = Position { line: origin.line + mark.line as u32, column };
        Mark { position, offset: offset + (mark.index as usize).min(self.text.len()) as u32 }
    }

    #[cold]
    fn error(&self) -> Error {
        // SAFETY: the parser is initialised, and its messages are null or static.
        let (state, problem, context) = unsafe {
            let state = &**self.raw;
            (state, name(state.problem.cast()).unwrap_or_default(), name(state.context.cast()))
        };
        if state.error == sys::YAML_READER_ERROR {
            let before = self.text.get(..state.problem_offset as usize).unwrap_or_default();
            return Error::new(self.origin.after(before).position, problem);
        }
        let (start, stop) = (self.mark(state.context_mark), self.mark(state.problem_mark));
        error::explain(problem, context.map(|it| (it, start)), stop, self.text, self.origin)
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` boxed and initialised it, and nothing else frees it.
        unsafe {
            sys::yaml_parser_delete(self.raw);
            drop(Box::from_raw(self.raw.cast::<MaybeUninit<sys::yaml_parser_t>>()));
        }
    }
}

/// # Safety
///
/// `text` must be null, or end in a zero.
unsafe fn name(text: *const u8) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text.cast()) }.to_string_lossy().into_owned())
}
