//! The types of arguments and results.

use crate::Datum;

/// The type of an argument or a result, which each language spells in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// [`Datum::Flag`]
    Flag,
    /// [`Datum::Integer`]
    Int,
    /// A real [`Datum::Number`].
    Real,
    /// [`Datum::Number`]
    Complex,
    /// [`Datum::Text`]
    Text,
    /// Text, or the path of a file that holds it. The front end reads the file.
    Source,
    /// Names, separated by commas or as a [`Datum::List`].
    Names,
    /// Whole [`Datum::Numbers`].
    Ints,
    /// Real [`Datum::Numbers`].
    Reals,
    /// Like `Reals`, where C++ takes doubles.
    Doubles,
    /// [`Datum::Numbers`]
    Complexes,
    /// The points of one of GNU Radio's constellations, as `Complexes`.
    Constellation,
    /// A constellation's decision rule: its points, or a [`Datum::List`] of the centres of its
    /// decision regions, their symbols and its dimension.
    Decisions,
    /// A [`Datum::List`] of `Reals`.
    RealRows,
    /// A [`Datum::List`] of `Complexes`.
    ComplexRows,
    /// The integer of one of GNU Radio's waveforms.
    Waveform,
    /// The integer of one of GNU Radio's windows.
    Window,
    /// The integer of one of GNU Radio's timing error detectors.
    Detector,
    /// The integer of one of GNU Radio's interpolating resamplers.
    Interpolator,
    /// The integer of one of GNU Radio's differential codings.
    Coding,
    /// The integer of one of GNU Radio's tag policies, which the front end gives its block.
    TagPolicy,
}

impl Form {
    /// Whether it is one flag or number.
    pub(super) fn is_scalar(self) -> bool {
        matches!(self, Self::Flag | Self::Int | Self::Real | Self::Complex)
    }

    /// The form of one element, if this is a list of numbers.
    pub(super) fn element(self) -> Option<Self> {
        match self {
            Self::Ints => Some(Self::Int),
            Self::Reals | Self::Doubles => Some(Self::Real),
            Self::Complexes | Self::Constellation | Self::Decisions => Some(Self::Complex),
            _ => None,
        }
    }

    /// Converts `datum` to exactly this form. Returns `None` if that would change its meaning.
    pub fn conform(self, datum: &Datum) -> Option<Datum> {
        let rows = |row: Self| match datum {
            Datum::List(rows) => rows.iter().map(|each| row.conform(each)).collect(),
            _ => None,
        };
        match self {
            Self::Flag => datum.real().map(|x| Datum::Flag(x != 0.0)),
            Self::Int
            | Self::Waveform
            | Self::Window
            | Self::Detector
            | Self::Interpolator
            | Self::Coding => datum.integer().map(Datum::Integer),
            // Policies beyond the custom policy are internal to GNU Radio.
            Self::TagPolicy => datum.integer().map(|policy| Datum::Integer(policy.clamp(0, 3))),
            Self::Real => datum.real().map(Datum::from),
            Self::Complex => datum.number().map(Datum::Number),
            Self::Text | Self::Source => datum.text().map(Datum::from),
            Self::Names => match datum {
                Datum::List(names) => {
                    let names: Option<Vec<_>> = names.iter().map(Datum::text).collect();
                    names.map(|names| Datum::Text(names.join(",")))
                }
                _ => Self::Text.conform(datum),
            },
            Self::Decisions => {
                Self::Complexes.conform(datum).or_else(|| Self::ComplexRows.conform(datum))
            }
            Self::Ints | Self::Reals | Self::Doubles | Self::Complexes | Self::Constellation => {
                let (numbers, element) = (datum.numbers()?, self.element()?);
                let fits = numbers.iter().all(|x| element.conform(&Datum::Number(*x)).is_some());
                fits.then_some(Datum::Numbers(numbers))
            }
            Self::RealRows => rows(Self::Reals).map(Datum::List),
            Self::ComplexRows => rows(Self::Complexes).map(Datum::List),
        }
    }

    /// The form's name in error messages.
    pub(super) fn in_words(self) -> &'static str {
        match self {
            Self::Flag => "one bool",
            Self::Int
            | Self::Waveform
            | Self::Window
            | Self::Detector
            | Self::Interpolator
            | Self::Coding
            | Self::TagPolicy => "one int",
            Self::Real => "one float",
            Self::Complex => "one complex",
            Self::Text | Self::Source => "text",
            Self::Names => "text or a list of names",
            Self::Ints | Self::Reals | Self::Doubles | Self::Complexes => "a flat list of numbers",
            Self::Constellation | Self::Decisions => "a constellation, or its points",
            Self::RealRows | Self::ComplexRows => "rows of numbers",
        }
    }
}
