package history

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"drover/db"
	"drover/internal/plan"
)

const day = 24 * time.Hour

// ParseLength reads a length of time above zero, such as 90m, 12h or 7d.
func ParseLength(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	length, err := time.ParseDuration(text)
	if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 16)
		length = time.Duration(days) * day
	}
	if err != nil || length <= 0 {
		return 0, fmt.Errorf("%s is not a length of time, such as 90m, 12h or 7d", plan.Quote(text))
	}
	return length, nil
}

// ParsePeriod reads the two ends of a period. Each is a length of time before now, a day or a time, in UTC unless it has
// an offset. A period ends now at the latest, and is a day long unless since says otherwise.
func ParsePeriod(since, until string, now time.Time) (db.Period, error) {
	to, err := parseMoment(until, now, now, day-time.Millisecond)
	if err != nil {
		return db.Period{}, err
	}
	if to.After(now) {
		to = now
	}
	from, err := parseMoment(since, now, to.Add(-day), 0)
	if err == nil && !from.Before(to) {
		err = errors.New("the period must begin in the past, and before it ends")
	}
	return db.Period{From: from, To: to}, err
}

// parseMoment reads one end of a period. For a day it returns the given time into that day.
func parseMoment(text string, now, absent time.Time, intoDay time.Duration) (time.Time, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return absent, nil
	}
	if length, err := ParseLength(text); err == nil {
		return now.Add(-length), nil
	}
	if midnight, err := time.Parse(time.DateOnly, text); err == nil {
		return midnight.Add(intoDay), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if exact, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return exact, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s is not a length of time (12h, 7d), a day (2026-12-31) or a time (2026-12-31T22:00)", plan.Quote(text))
}
