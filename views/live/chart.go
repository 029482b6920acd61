package live

import (
	"fmt"
	"strings"
	"time"

	"drover/db"
	"drover/internal/history"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/views"
)

// The chart's own units. It is stretched to its box.
const (
	chartWidth, chartHeight = 1000, 100
	// thinnestMark keeps a short job or outage in sight.
	thinnestMark = 3
	// mostMarks is how many of the newest jobs are marked.
	mostMarks = 200
)

// chart is serving against target over time, as SVG paths that break where Drover was not looking.
type chart struct {
	db.Period
	target, serving, missing, unknown string
	// top is the count at the chart's upper edge.
	top   int
	marks []chartMark
	// word is "Serving", or "Running" for a group whose health nothing reports.
	word, summary string
}

// chartMark is a job.
type chartMark struct {
	x, width  string
	tone      views.Tone
	text, url string
}

// chartOf draws a report. With zoom it leaves out most of the time before Drover saw anything.
func chartOf(r history.Report, unjudged, zoom bool) chart {
	c := chart{Period: r.Period, top: 1, word: "Serving"}
	if unjudged {
		c.word = "Running"
	}
	c.summary = summaryOf(r, strings.ToLower(c.word))
	if zoom {
		c.From = zoomedStart(r)
	}
	for _, s := range r.Sizes {
		c.top = max(c.top, s.Target, s.Serving+s.Unknown)
	}
	var target, serving, missing, unknown strings.Builder
	for i, s := range r.Sizes {
		from, to, up := c.x(s.From), c.x(s.To), s.Serving+s.Unknown
		if i > 0 && r.Sizes[i-1].To.Equal(s.From) {
			fmt.Fprintf(&target, "V%.1fH%.1f", c.y(s.Target), to)
		} else {
			fmt.Fprintf(&target, "M%.1f %.1fH%.1f", from, c.y(s.Target), to)
		}
		c.box(&serving, from, to, 0, s.Serving)
		c.box(&unknown, from, to, s.Serving, up)
		c.box(&missing, min(from, to-thinnestMark), to, up, s.Target)
	}
	c.target, c.serving, c.missing, c.unknown = target.String(), serving.String(), missing.String(), unknown.String()
	for _, j := range r.Jobs[max(0, len(r.Jobs)-mostMarks):] {
		c.marks = append(c.marks, c.markOf(j))
	}
	return c
}

func zoomedStart(r history.Report) time.Time {
	first, start := r.To, r.From
	if len(r.Sizes) > 0 {
		first = r.Sizes[0].From
	}
	if len(r.Jobs) > 0 && r.Jobs[0].CreatedAt.Before(first) {
		first = r.Jobs[0].CreatedAt
	}
	for _, length := range []time.Duration{6 * time.Hour, time.Hour, 20 * time.Minute, 4 * time.Minute} {
		if later := r.To.Add(-length); later.Before(first) && later.After(start) {
			start = later
		}
	}
	return start
}

func (c chart) x(t time.Time) float64 {
	return min(max(chartWidth*float64(t.Sub(c.From))/float64(c.To.Sub(c.From)), 0), chartWidth)
}

func (c chart) y(vms int) float64 { return chartHeight * (1 - float64(vms)/float64(c.top)) }

func (c chart) box(path *strings.Builder, from, to float64, low, high int) {
	if high > low {
		fmt.Fprintf(path, "M%.1f %.1fV%.1fH%.1fV%.1[2]fZ", max(from, 0), c.y(low), c.y(high), to)
	}
}

func (c chart) markOf(j job.Job) chartMark {
	end := j.EndedAt
	if end.IsZero() {
		end = c.To
	}
	width := max(c.x(end)-c.x(j.CreatedAt), 2*thinnestMark)
	tone, word := views.JobState(&j)
	return chartMark{x: fmt.Sprintf("%.1f", min(c.x(j.CreatedAt), chartWidth-width)), width: fmt.Sprintf("%.1f", width), tone: tone, url: views.JobURL(j.ID),
		text: fmt.Sprintf("%s, asked for by %s at %s: %s", j.Title, j.Actor, clockTime(j.CreatedAt), strings.ToLower(word))}
}

// ticks label the chart's ends and its quarters.
func (c chart) ticks() (labels []string) {
	length, layout := c.To.Sub(c.From), "15:04"
	if length >= 24*time.Hour {
		layout = "2 Jan 15:04"
	}
	for quarter := range 5 {
		labels = append(labels, c.From.Add(length/4*time.Duration(quarter)).UTC().Format(layout))
	}
	labels[4] += " UTC"
	return labels
}

func clockTime(t time.Time) string { return t.UTC().Format("2 Jan 15:04 UTC") }

// summaryOf is the chart in words.
func summaryOf(r history.Report, word string) string {
	if len(r.Sizes) == 0 {
		return "Drover has no counts for this period."
	}
	least, most, known := r.Sizes[0].Target, 0, true
	for _, s := range r.Sizes {
		least, most, known = min(least, s.Target), max(most, s.Target), known && s.Unknown == 0
	}
	text := fmt.Sprintf("The target was between %d and %s.", least, plan.Count(most, "VM"))
	if least == most {
		text = fmt.Sprintf("The target stayed at %s.", plan.Count(most, "VM"))
	}
	worst, short := r.Worst()
	switch {
	case short:
		return fmt.Sprintf("%s At the worst, on %s, %d of %d were not %s.", text, clockTime(worst.From), worst.Missing(), worst.Target, word)
	case known:
		return text + " All were " + word + " whenever Drover looked."
	default:
		return text + " None was seen to be down."
	}
}
