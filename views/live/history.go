package live

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/views"
)

// The chart's own units. It is stretched to its box.
const chartWidth, chartHeight = 1000, 100

// chart is a group's size over time, as SVG paths that break where Drover was not looking.
type chart struct {
	target, settled string
	least, most     int
	// top is the size at the chart's upper edge.
	top  int
	span string
}

// chartOf draws the last day, or less if that holds all that Drover has seen.
func chartOf(samples []db.Sample, g *fleet.Group, now time.Time) chart {
	counts := g.Counts()
	samples = append(slices.Clip(samples), db.Sample{Time: g.ReadAt, Target: counts.Target, Settled: counts.Idle})
	span := fleet.SampleLife
	for _, shorter := range []time.Duration{6 * time.Hour, time.Hour, 10 * time.Minute, time.Minute} {
		if now.Sub(samples[0].Time) < shorter {
			span = shorter
		}
	}
	c := chart{least: counts.Target, span: views.Duration(span), top: 1}
	if span == fleet.SampleLife {
		c.span = "24h"
	}
	for _, s := range samples {
		c.least, c.most, c.top = min(c.least, s.Target), max(c.most, s.Target), max(c.top, s.Target, s.Settled)
	}
	x := func(t time.Time) float64 { return max(0, chartWidth*(1-float64(now.Sub(t))/float64(span))) }
	y := func(n int) float64 { return chartHeight * (1 - float64(n)/float64(c.top)) }

	var target, settled strings.Builder
	joined := false
	for i, s := range samples {
		until := now
		if i+1 < len(samples) {
			until = samples[i+1].Time
		}
		watched := until.Sub(s.Time) <= fleet.SampleEvery+5*time.Minute
		if !watched {
			until = s.Time
		}
		if joined {
			fmt.Fprintf(&target, "V%.1fH%.0f", y(s.Target), x(until))
		} else {
			fmt.Fprintf(&target, "M%.0f %.1fH%.0f", x(s.Time), y(s.Target), x(until))
		}
		fmt.Fprintf(&settled, "M%.0f %dV%.1fH%.0fV%[2]dZ", x(s.Time), chartHeight, y(s.Settled), x(until))
		joined = watched
	}
	c.target, c.settled = target.String(), settled.String()
	return c
}

func (c chart) summary() string {
	if c.least == c.most {
		return fmt.Sprintf("The target size has stayed at %d.", c.most)
	}
	return fmt.Sprintf("The target size has been between %d and %d.", c.least, c.most)
}

// moment is a line of the timeline.
type moment struct {
	time       time.Time
	tone       views.Tone
	text, note string
	url        string
}

// timeline merges what Drover saw, the jobs that it ran and what Google recorded, newest first.
func (v *Group) timeline() []moment {
	moments := v.jobMoments()
	for _, event := range v.History.Events {
		moments = append(moments, moment{time: event.Time, tone: views.LevelTone(event.Level), text: event.Message})
	}
	moments = append(moments, repeats(v.googleErrors())...)
	moments = append(moments, repeats(v.incidents())...)
	moments = append(moments, moment{time: v.CreatedAt(), tone: views.Idle, text: "The group was created."})
	return newestMoments(moments)
}

func (v *Group) googleErrors() (moments []moment) {
	for _, item := range v.Errors {
		text := "Google listed the error " + item.GetError().GetCode()
		if action := item.GetInstanceActionDetails().GetAction(); action != "" {
			text += " while " + strings.ToLower(views.Word(action)) + " a VM"
		}
		moments = append(moments, moment{time: gcp.Time(item.GetTimestamp()), tone: views.Warn, text: text + "."})
	}
	return moments
}

func (v *Group) incidents() (moments []moment) {
	for _, incident := range v.Incidents {
		text := "The group recreated " + incident.VM.Name + " to repair it."
		if incident.Preempted {
			text = "Google preempted " + incident.VM.Name + "."
		}
		moments = append(moments, moment{time: incident.Time, tone: views.Warn, text: text})
	}
	return moments
}

// repeats folds moments with the same text into the latest of them.
func repeats(moments []moment) (folded []moment) {
	byText := map[string][]moment{}
	for _, m := range moments {
		byText[m.text] = append(byText[m.text], m)
	}
	byTime := func(a, b moment) int { return a.time.Compare(b.time) }
	for _, same := range byText {
		first, last := slices.MinFunc(same, byTime), slices.MaxFunc(same, byTime)
		if len(same) > 1 {
			last.note = fmt.Sprintf("%d times", len(same))
			if span := last.time.Sub(first.time); span >= time.Second {
				last.note += " in " + views.Duration(span)
			}
		}
		folded = append(folded, last)
	}
	slices.SortFunc(folded, func(a, b moment) int { return strings.Compare(a.text, b.text) })
	return folded
}
