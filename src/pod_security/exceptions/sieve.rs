//! Rules out most patterns without running them, so that thousands of containers can meet a thousand
//! exceptions within the host's deadline.

use std::ops::{BitAnd, BitOr};

use crate::pattern::is_wildcard;

/// A Bloom filter of the runs of three bytes in a text, its two ends included. A text can match a
/// pattern only if it has all of the pattern's runs that hold no wildcard.
#[derive(Clone, Copy, Default)]
pub(super) struct Sieve([u64; 4]);

impl Sieve {
    /// For a pattern or a text alike: a run with a wildcard is in neither's filter.
    pub fn of(text: &str) -> Self {
        const END: u8 = 0;
        let mut sieve = Self::default();
        let (mut run, mut literals) = (u32::from(END), 1);
        for byte in text.bytes().chain([END]) {
            run = (run << 8 | u32::from(byte)) & 0x00ff_ffff;
            literals = if is_wildcard(byte) { 0 } else { literals + 1 };
            if literals >= 3 {
                let bit = run.wrapping_mul(0x9e37_79b1) >> 24;
                sieve.0[bit as usize / 64] |= 1 << (bit % 64);
            }
        }
        sieve
    }

    pub fn is_within(&self, text: &Self) -> bool {
        let (own, text) = (&self.0, &text.0);
        (own[0] & !text[0]) | (own[1] & !text[1]) | (own[2] & !text[2]) | (own[3] & !text[3]) == 0
    }
}

impl BitOr for Sieve {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitAnd for Sieve {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

#[cfg(test)]
mod tests {
    use super::Sieve;
    use crate::Pattern;

    /// Every string of up to `length` of these letters.
    fn words(letters: &str, length: usize) -> Vec<String> {
        let Some(shorter) = length.checked_sub(1) else { return vec![String::new()] };
        let longer = |word: String| letters.chars().map(move |letter| format!("{word}{letter}"));
        words(letters, shorter).into_iter().flat_map(longer).chain([String::new()]).collect()
    }

    #[test]
    fn it_never_rules_out_a_match_and_does_rule_out_others() {
        let texts = words("aé*", 5);
        let mut ruled_out = 0;
        for pattern in words("aé*?", 4) {
            let (glob, sieve) = (Pattern::from(&*pattern), Sieve::of(&pattern));
            for text in texts.iter().filter(|text| !sieve.is_within(&Sieve::of(text))) {
                assert!(!glob.matches(text), "{pattern} matches {text}");
                ruled_out += 1;
            }
        }
        assert!(ruled_out > 10_000);
    }
}
