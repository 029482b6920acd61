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
	var incidents []moment
	for _, e := range v.History.Entries {
		m := moment{time: e.Time, tone: views.LevelTone(e.Level), text: e.Message}
		switch {
		case e.Kind == db.RepairEvent || e.Kind == db.PreemptionEvent:
			incidents = append(incidents, m)
		case e.Message == fleet.Created: // the reading has that, however long ago it was
		case e.Actor == "":
			moments = append(moments, m)
		case e.JobID == "":
			m.note = "by " + e.Actor
			moments = append(moments, m)
		}
	}
	// The reading may be ahead of the history.
	for _, incident := range v.Incidents {
		e := incident.Event()
		if !slices.ContainsFunc(incidents, func(m moment) bool { return m.text == e.Message && m.time.UnixMilli() == e.Time.UnixMilli() }) {
			incidents = append(incidents, moment{time: e.Time, tone: views.LevelTone(e.Level), text: e.Message})
		}
	}
	moments = append(moments, repeats(v.googleErrors())...)
	moments = append(moments, repeats(incidents)...)
	moments = append(moments, moment{time: v.CreatedAt(), tone: views.Idle, text: fleet.Created})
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
