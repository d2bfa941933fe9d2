//! The judgements on some objects, with their origins and their coverage.

use picket::FieldPath;
use picket_yaml::{InputError, Marked};

use crate::{Answer, Coverage, Judgement, Mark, Objection, Origin};

/// What is known of some objects.
#[derive(Debug, Default)]
pub struct Report {
    /// The objects, in the order of the input.
    pub objects: Vec<Judged>,
    /// What limits the judgements.
    pub coverage: Coverage,
}

/// One object.
#[derive(Clone, Debug)]
pub struct Judged {
    /// What the policies decide about it.
    pub judgement: Judgement,
    /// Where it came from.
    pub origin: Origin,
}

/// One answer, with the object that it is about. Most formats list these.
#[derive(Clone, Copy)]
pub struct Row<'r> {
    /// The object.
    pub judged: &'r Judged,
    /// One of its answers.
    pub answer: &'r Answer,
    marks: &'r [Mark],
}

/// The counts of a report.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Summary {
    /// Files and renderings that were read.
    pub files: usize,
    /// Kubernetes objects.
    pub objects: usize,
    /// Documents that are not Kubernetes objects.
    pub skipped: usize,
    /// Objects to which a policy applies.
    pub judged: usize,
    /// Objects that stand for workloads which were not read.
    pub unread: usize,
    /// Objects that the cluster would refuse.
    pub denied: usize,
    /// Objects that a policy objects to, and none denies.
    pub warned: usize,
    /// Objects that no policy objects to, as far as they could be judged.
    pub partial: usize,
    /// Findings that an exception excuses.
    pub excused: usize,
}

impl Report {
    /// `coverage` has the gaps of the input as a whole, and gets those of each object.
    pub fn new(objects: Vec<Judged>, mut coverage: Coverage) -> Self {
        objects.iter().for_each(|it| coverage.add_object(&it.judgement, &it.origin));
        Self { objects, coverage }
    }

    /// A report on nothing, because of `errors`.
    pub fn unusable(errors: Vec<InputError>) -> Self {
        Self::new(Vec::new(), Coverage::unusable(errors))
    }

    /// Every answer, in order.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.objects.iter().flat_map(Judged::rows)
    }

    /// Counts the objects.
    pub fn summary(&self) -> Summary {
        let Coverage { files, skipped, .. } = self.coverage;
        self.objects.iter().fold(Summary { files, skipped, ..Summary::default() }, Summary::with)
    }
}

impl Summary {
    /// The counts with one more object.
    #[must_use]
    pub fn with(mut self, Judged { judgement, origin }: &Judged) -> Self {
        let answers = &judgement.answers;
        let mut gaps = judgement.gaps.iter().chain(&origin.unrendered);
        self.objects += 1;
        self.judged += usize::from(!answers.is_empty());
        self.unread += usize::from(answers.is_empty() && gaps.any(|it| it.kind.is_unread()));
        self.excused += answers.iter().map(|answer| answer.excused.len()).sum::<usize>();
        if judgement.is_denied() {
            self.denied += 1;
        } else if answers.iter().any(Answer::objects) {
            self.warned += 1;
        } else if judgement.is_partial() {
            self.partial += 1;
        }
        self
    }
}

impl Judged {
    /// The fields that a report points at: for each answer its own, and then its objections'.
    pub fn fields(&self) -> impl Iterator<Item = &FieldPath> {
        let answers = self.judgement.answers.iter().filter(|answer| answer.objects());
        answers.flat_map(|answer| {
            [&answer.field].into_iter().chain(answer.objections.iter().map(Objection::written_path))
        })
    }

    /// Its answers, in order.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.judgement.answers.iter().scan(&self.origin.marks[..], |rest, answer| {
            let count = if answer.objects() { 1 + answer.objections.len() } else { 0 };
            let marks = rest.split_off(..count).unwrap_or_default();
            Some(Row { judged: self, answer, marks })
        })
    }
}

impl<'r> Row<'r> {
    /// Where the answer's own field is written, if the answer objects and the object has a file.
    pub fn mark(self) -> Option<&'r Mark> {
        self.marks.first()
    }

    /// Each objection, and where its field is written.
    pub fn objections(self) -> impl Iterator<Item = (&'r Objection, Option<&'r Mark>)> {
        self.answer.objections.iter().zip(1..).map(move |(it, index)| (it, self.marks.get(index)))
    }

    /// The file of one of its marks, and the place there.
    pub fn place_of(self, mark: Option<&'r Mark>) -> Option<(&'r str, &'r Marked)> {
        let (Mark { file, marked }, written_at) = (mark?, self.judged.origin.written_at.as_ref());
        Some((file.as_ref().or(written_at.map(|place| &place.file))?, marked))
    }
}
