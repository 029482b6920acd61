package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/handlers/api"
	"drover/internal/history"
	"drover/views"
)

// onCallCommands say what has happened, and steer the alerts.
var onCallCommands = []command{
	{"alerts", "", "List the open alerts, those of the last week, and the silences", alertsCommand},
	{"history", "[NAME]", "Say what happened to a group, or to all, newest first", historyCommand},
	{"silence", "NAME", "Keep a group's alerts from the webhooks for a time", silenceCommand},
	{"unsilence", "NAME", "End a group's silence", unsilenceCommand},
	{"serial", "VM", "Print a VM's serial console", serialCommand},
}

func alertsCommand(f *flags) action {
	c := newClient(f)
	asJSON := f.Bool("json", false, "Print JSON: an array of the alerts, newest first")
	return func(ctx context.Context, t *terminal, _ []string) error {
		if err := show(ctx, c, t, "/alerts", *asJSON, printAlerts); err != nil || *asJSON {
			return err
		}
		return c.printSilences(ctx, t, func(api.Silence) bool { return true })
	}
}

func printAlerts(t *terminal, alerts []api.Alert) error {
	if len(alerts) == 0 {
		fmt.Fprintln(t.out, "There were no alerts in the last week.")
		return nil
	}
	return printTable(t.out, "GROUP\tPROJECT\tLOCATION\tSTATE\tRAISED\tTROUBLE", alerts, func(a api.Alert) []string {
		return []string{a.Name, a.Project, a.Location, a.State, views.Ago(a.OpenedAt, time.Now()), a.Title}
	})
}

// printSilences prints those of the silences in force that pass a test.
func (c *client) printSilences(ctx context.Context, t *terminal, test func(api.Silence) bool) error {
	silences, err := get[[]api.Silence](ctx, c, "/silences")
	for _, s := range slices.DeleteFunc(silences, func(s api.Silence) bool { return !test(s) }) {
		printSilence(t, s)
	}
	return err
}

func printSilence(t *terminal, s api.Silence) {
	fmt.Fprintln(t.out, strings.TrimSpace(fmt.Sprintf("%s is silenced until %s, by %s. %s", s.Name, views.Timestamp(s.Until), s.Actor, s.Reason)))
}

func silenceCommand(f *flags) action {
	c := newClient(f)
	length := f.String("for", "2h", "The `length` of the silence, such as 30m, 8h or 2d")
	reason := f.String("reason", "", "The `words` that tell others why")
	return func(ctx context.Context, t *terminal, names []string) error {
		if _, err := history.ParseLength(*length); err != nil {
			return usageError("--for: " + err.Error())
		}
		group, err := c.findGroup(ctx, names[0])
		if err != nil {
			return err
		}
		silence, err := postJSON[api.Silence](ctx, c, group.path()+"/silence", api.SilenceRequest{For: *length, Reason: *reason})
		if err == nil {
			printSilence(t, silence)
		}
		return err
	}
}

func unsilenceCommand(f *flags) action {
	c := newClient(f)
	return onNamed(c.findGroup, func(ctx context.Context, t *terminal, group subject) error {
		_, err := post[struct{}](ctx, c, group.path()+"/unsilence", nil)
		if err == nil {
			fmt.Fprintf(t.out, "%s is not silenced.\n", group.name)
		}
		return err
	})
}
