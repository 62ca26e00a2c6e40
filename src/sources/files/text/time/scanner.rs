//! Takes the parts of a time from the front of some text. What fails takes nothing.

#[derive(Clone, Copy)]
pub struct Scanner<'a>(pub &'a [u8]);

impl<'a> Scanner<'a> {
    /// A number, and how many digits it has. None has more than eight.
    #[inline(always)]
    pub fn digits(&mut self) -> Option<(i64, usize)> {
        let (mut number, mut count) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(count).filter(|_| count < 9) {
            number = number * 10 + i64::from(digit - b'0');
            count += 1;
        }
        (1..9).contains(&count).then(|| {
            self.0 = &self.0[count..];
            (number, count)
        })
    }

    /// A number of one or two digits.
    #[inline(always)]
    pub fn small(&mut self) -> Option<i64> {
        let (number, rest) = match *self.0 {
            [tens @ b'0'..=b'9', ones @ b'0'..=b'9', ref rest @ ..] => {
                ((tens - b'0') * 10 + (ones - b'0'), rest)
            }
            [ones @ b'0'..=b'9', ref rest @ ..] => (ones - b'0', rest),
            _ => return None,
        };
        self.0 = rest;
        Some(number.into())
    }

    #[inline(always)]
    pub fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (first, rest) =
            self.0.split_first().filter(|(first, _)| bytes.iter().any(|it| it == *first))?;
        self.0 = rest;
        Some(*first)
    }

    #[inline(always)]
    pub fn text(&mut self, text: &str) -> bool {
        self.0.strip_prefix(text.as_bytes()).map(|rest| self.0 = rest).is_some()
    }

    /// It may be empty. No month's name has more than nine letters.
    pub fn letters(&mut self) -> &'a [u8] {
        let length = self.0.iter().take(10).take_while(|it| it.is_ascii_alphabetic()).count();
        let (letters, rest) = self.0.split_at(length);
        self.0 = rest;
        letters
    }

    /// Goes back to where it was if `take` fails.
    #[inline(always)]
    pub fn attempt<T>(&mut self, take: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        take(&mut ahead).inspect(|_| *self = ahead)
    }

    pub fn is_in_word(&self) -> bool {
        self.0.first().is_some_and(u8::is_ascii_alphanumeric)
    }
}
