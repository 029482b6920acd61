package history

import (
	"cmp"
	"slices"
	"time"

	"drover/db"
)

// mostSpans is how finely a long or busy period is reported.
const mostSpans = 600

// Span is a stretch of time in which the counts, summed over the chosen groups, stayed the same.
type Span struct {
	db.Period
	Counts
}

// Counts are numbers of VMs.
type Counts struct {
	// Unknown is the part of Target of which Drover could not tell whether it served.
	Target, Serving, Unknown int
}

// Missing is how many VMs were wanted and known not to serve.
func (c Counts) Missing() int { return max(0, c.Target-c.Serving-c.Unknown) }

// step is a change of the sum.
type step struct {
	at int64
	Counts
	// groups is the change in how many groups are being watched.
	groups int
}

// sizeSum adds up the samples of groups, which it is given group by group and oldest first.
type sizeSum struct {
	period db.Period
	steps  []step
	last   db.Sample
}

func (s *sizeSum) add(next db.Sample) {
	if next.Group == s.last.Group {
		s.endLast(next.Time)
	} else {
		s.endLast(s.period.To)
	}
	s.last = next
}

// endLast lets the last sample hold until a time, unless Drover had stopped watching long before.
func (s *sizeSum) endLast(until time.Time) {
	if s.last.Group.IsZero() {
		return
	}
	if until.Sub(s.last.SeenAt) > db.SampleGap {
		until = s.last.SeenAt
	}
	from, to := max(s.last.Time.UnixMilli(), s.period.From.UnixMilli()), min(until.UnixMilli(), s.period.To.UnixMilli())
	if from >= to {
		return
	}
	c := Counts{Target: s.last.Target, Serving: s.last.Serving}
	if s.last.Serving == db.Unknown {
		c.Serving, c.Unknown = 0, c.Target
	}
	s.steps = append(s.steps, step{from, c, 1}, step{to, Counts{-c.Target, -c.Serving, -c.Unknown}, -1})
}

func (s *sizeSum) spans() []Span {
	s.add(db.Sample{})
	slices.SortFunc(s.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	var spans []Span
	var sum step
	for _, change := range s.steps {
		if sum.groups > 0 && change.at > sum.at {
			spans = join(spans, Span{db.Period{From: time.UnixMilli(sum.at), To: time.UnixMilli(change.at)}, sum.Counts})
		}
		sum = step{change.at, Counts{sum.Target + change.Target, sum.Serving + change.Serving, sum.Unknown + change.Unknown}, sum.groups + change.groups}
	}
	return thin(spans)
}

// join appends a span, or extends the last one if it only goes on.
func join(spans []Span, next Span) []Span {
	if last := len(spans) - 1; last >= 0 && spans[last].Counts == next.Counts && spans[last].To.Equal(next.From) {
		spans[last].To = next.To
		return spans
	}
	return append(spans, next)
}

// thin merges short spans that follow each other. The worst of them stands for all, so that no outage is averaged away.
func thin(spans []Span) []Span {
	if len(spans) <= mostSpans {
		return spans
	}
	width := spans[len(spans)-1].To.Sub(spans[0].From) / (mostSpans / 2)
	merged := spans[:1]
	for _, next := range spans[1:] {
		last := &merged[len(merged)-1]
		if !last.To.Equal(next.From) || next.To.Sub(last.From) > width {
			merged = append(merged, next)
			continue
		}
		last.To = next.To
		if next.Missing() >= last.Missing() {
			last.Counts = next.Counts
		}
	}
	return merged
}

// Worst returns the first of the spans in which the most VMs were missing. It reports false if none ever was.
func (r Report) Worst() (Span, bool) {
	if len(r.Sizes) == 0 {
		return Span{}, false
	}
	worst := slices.MaxFunc(r.Sizes, func(a, b Span) int { return a.Missing() - b.Missing() })
	return worst, worst.Missing() > 0
}
