package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the container image has no zone files
)

// RuleWindow is the rule that a window's faults are reported under.
const RuleWindow = "window"

// Window is the hours in which a change may begin, by the clocks of a time zone. The zero Window is always open.
type Window struct {
	// Days are those on which the window opens, such as Mon. With none it opens daily.
	Days []string `json:"days,omitempty"`
	// From and To are times of day, such as 09:00. If To is the earlier, the window closes on the next day.
	From     string `json:"from,omitempty"`
	To       string `json:"to,omitempty"`
	TimeZone string `json:"timeZone,omitempty"`
}

const fullDay = 24 * time.Hour

var (
	dayShape   = &shape{form: quoted, wants: "a day of the week, such as Mon", tidy: tidyDay}
	clockShape = &shape{form: quoted, wants: "a time of day, such as 09:00 or 22:30", tidy: tidyClock}
)

// DayName spells a day as a window does.
func DayName(day time.Weekday) string { return day.String()[:3] }

func tidyDay(typed string) (string, bool) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if strings.EqualFold(typed, DayName(day)) || strings.EqualFold(typed, day.String()) {
			return DayName(day), true
		}
	}
	return "", false
}

func tidyClock(typed string) (string, bool) {
	if typed == "24:00" {
		return typed, true
	}
	t, err := time.Parse("15:04", typed)
	return t.Format("15:04"), err == nil
}

func bindWindow(at *Window) binding {
	return bindObject("window",
		bindList("days", &at.Days, dayShape, func(day string) *value { return &value{shape: dayShape, text: day} }, (*value).String),
		bindText("from", &at.From, clockShape),
		bindText("to", &at.To, clockShape),
		bindText("timeZone", &at.TimeZone, textShape))
}

// IsZero reports whether no window is stated.
func (w Window) IsZero() bool {
	return len(w.Days) == 0 && w.From == "" && w.To == "" && w.TimeZone == ""
}

// String gives the window in words: "Mon and Tue, 09:00 to 16:00 in Europe/Berlin".
func (w Window) String() string {
	days := "daily"
	if len(w.Days) > 0 {
		days = Each(w.Days)
	}
	return fmt.Sprintf("%s, %s to %s in %s", days, w.From, w.To, w.TimeZone)
}

// TimeZone finds a time zone by its IANA name. The server's own has none that would mean the same on another.
func TimeZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("%s is not the name of a time zone, such as Europe/Berlin or UTC", Quote(name))
	}
	return zone, nil
}

// Check returns what is wrong with a window that is stated at a path.
func (w Window) Check(path string) (findings Findings) {
	if w.IsZero() {
		return nil
	}
	refuse := func(field, message string) {
		findings = append(findings, Finding{Rule: RuleWindow, Severity: Error, Field: path + "." + field, Message: message})
	}
	if w.From == "" || w.From == "24:00" {
		refuse("from", "Say when the window opens, with a time from 00:00 to 23:59.")
	}
	if w.To == "" {
		refuse("to", "Say when the window closes, such as 16:00.")
	} else if w.From == w.To {
		refuse("to", "The window would close as it opens. For a whole day, write from 00:00 and to 24:00.")
	}
	if w.TimeZone == "" {
		refuse("timeZone", "Name the window's time zone, such as Europe/Berlin or UTC.")
	} else if _, err := TimeZone(w.TimeZone); err != nil {
		refuse("timeZone", sentence(err))
	}
	return findings
}

// Opening returns t if the window is open then, or else the moment at which it next opens.
func (w Window) Opening(t time.Time) time.Time {
	zone, err := TimeZone(w.TimeZone)
	if err != nil { // only the zero Window, since any other has been checked
		return t
	}
	t = t.In(zone)
	for !w.openAt(t) {
		next := t.Add(fullDay - (sinceMidnight(t)-clockOf(w.From)+fullDay)%fullDay)
		// The clocks may be put into the window before they run into it.
		if _, change := t.ZoneBounds(); !change.IsZero() && change.After(t) && change.Before(next) {
			next = change
		}
		t = next
	}
	return t
}

func (w Window) openAt(t time.Time) bool {
	now, from, to := sinceMidnight(t), clockOf(w.From), clockOf(w.To)
	if from < to {
		return from <= now && now < to && w.opensOn(t.Weekday())
	}
	return from <= now && w.opensOn(t.Weekday()) || now < to && w.opensOn((t.Weekday()+6)%7)
}

func (w Window) opensOn(day time.Weekday) bool {
	return len(w.Days) == 0 || slices.Contains(w.Days, DayName(day))
}

// sinceMidnight is what the clock shows, which on a day of changed clocks is not the time that has passed.
func sinceMidnight(t time.Time) time.Duration {
	hour, minute, second := t.Clock()
	return time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(t.Nanosecond())
}

func clockOf(text string) time.Duration {
	t, err := time.Parse("15:04", text)
	if err != nil { // 24:00
		return fullDay
	}
	return sinceMidnight(t)
}
