package views

import (
	"fmt"
	"net/url"
	"time"

	"drover/internal/plan"
)

const day = 24 * time.Hour

// Duration writes a length of time in its two largest units: "45s", "3m 20s", "2h 5m".
func Duration(d time.Duration) string {
	d = max(d, 0).Round(time.Second)
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return twoUnits(int(d/time.Minute), "m", int(d%time.Minute/time.Second), "s")
	case d < day:
		return twoUnits(int(d/time.Hour), "h", int(d%time.Hour/time.Minute), "m")
	default:
		return twoUnits(int(d/day), "d", int(d%day/time.Hour), "h")
	}
}

func twoUnits(large int, largeUnit string, small int, smallUnit string) string {
	if small == 0 {
		return fmt.Sprintf("%d%s", large, largeUnit)
	}
	return fmt.Sprintf("%d%s %d%s", large, largeUnit, small, smallUnit)
}

// Ago says roughly how long before now t was. Past a week it gives the date.
func Ago(t, now time.Time) string {
	d := now.Sub(t)
	switch {
	case d < 5*time.Second:
		return "just now"
	case d < time.Minute:
		return fmt.Sprintf("%ds ago", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", d/time.Minute)
	case d < day:
		return plan.Count(int(d/time.Hour), "hour") + " ago"
	case d < 7*day:
		return plan.Count(int(d/day), "day") + " ago"
	default:
		return t.UTC().Format("2 Jan 2006")
	}
}

// Days writes an age that is of interest by the day.
func Days(age time.Duration) string {
	if age < day {
		return "under a day"
	}
	return plan.Count(int(age/day), "day")
}

// Timestamp writes an exact time, in UTC so that everyone on a call reads the same one.
func Timestamp(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

// clockTime writes the time of day, for something recent.
func clockTime(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }

// PlanURL returns the address of a saved plan's page.
func PlanURL(id string) string { return "/plans/" + url.PathEscape(id) }

// DraftURL returns the address of a draft, which opens at the step where it was left.
func DraftURL(id string) string { return "/drafts/" + url.PathEscape(id) }

// JobURL returns the address of a job's page.
func JobURL(id string) string { return "/jobs/" + url.PathEscape(id) }
