package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"drover/handlers/api"
	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
)

// memberCommands look after the members of a stateful group.
var memberCommands = []command{
	{"members", "NAME", "List a stateful group's members with their disks, and its snapshots", membersCommand},
	{"snapshot", "NAME", "Take a snapshot of every stateful disk of a group", actionCommand(newChanger, job.SnapshotMembers, snapshotFlags)},
	{"restore", "NAME", "Give a member a new disk made from a snapshot", actionCommand(newChanger, job.RestoreMembers, restoreFlags)},
	{"revert", "NAME", "Take a halted rollout back to the old template and the data from before", actionCommand(newChanger, job.RevertRollout, revertFlags)},
	{"recreate-empty", "NAME", "Make chosen members again with empty disks, keeping the old ones", actionCommand(newChanger, job.RecreateEmpty, vmsFlag)},
	{"abandon", "NAME", "Take chosen VMs out of their group, deleting nothing", actionCommand(newChanger, job.AbandonVMs, abandonFlags)},
	{"kept", "", "List the disks and addresses that jobs have left behind", listCommand("/kept", "Print JSON", printKept)},
	{"give", "ITEM...", "Give kept disks and addresses to a new or an existing member", giveCommand},
	{"discard", "ITEM...", "Delete kept disks and addresses, or a group's snapshots", discardCommand},
}

const vmUsage = "A member's `name`. Repeat the flag for more"

func snapshotFlags(f *flags, request *api.ActionRequest) {
	f.namesVar(&request.VMs, "vm", "Only the member of this `name`. Repeat the flag for more")
}

func restoreFlags(f *flags, request *api.ActionRequest) {
	f.namesVar(&request.VMs, "vm", vmUsage)
	f.require("vm", "name the member with --vm")
	f.StringVar(&request.Snapshot, "snapshot", "", "The snapshot's `name`. By default, the newest of each of the member's disks")
}

func revertFlags(f *flags, request *api.ActionRequest) {
	f.StringVar(&request.Job, "job", "", "The `id` of the job whose rollout is taken back")
	f.require("job", `name the rollout with --job; "drover jobs" lists them`)
}

func abandonFlags(f *flags, request *api.ActionRequest) {
	f.namesVar(&request.VMs, "vm", vmUsage)
	f.require("vm", "name the VMs with --vm")
	f.BoolVar(&request.Stop, "stop", false, "Stop the VMs once they are out")
}

func membersCommand(f *flags) action {
	c, asJSON := newClient(f), f.Bool("json", false, "Print JSON")
	return onNamed(c.findGroup, func(ctx context.Context, t *terminal, group subject) error {
		return show(ctx, c, t, group.path()+"/members", *asJSON, printMembers)
	})
}

func printMembers(t *terminal, found api.Members) error {
	if found.Stale != "" {
		fmt.Fprintln(t.err, "warning: this is an old reading:", found.Stale)
	}
	table := newTable(t.out)
	fmt.Fprintln(table, "MEMBER\tZONE\tSERVING\tTEMPLATE\tHOLDS\tNOT IN EFFECT")
	for _, m := range found.Members {
		holds := collect.Map(m.Holdings, func(held api.Holding) string { return held.Key + "=" + held.Name })
		fmt.Fprintf(table, "%s\t%s\t%t\t%s\t%s\t%s\n", m.Name, m.Zone, m.Serving, m.Template, strings.Join(holds, " "), strings.Join(m.Pending, ", "))
	}
	if found.SnapshotsError != "" {
		fmt.Fprintln(t.err, "The snapshots cannot be listed:", found.SnapshotsError)
	}
	if len(found.Snapshots) > 0 {
		fmt.Fprintln(table, "\nSNAPSHOT\tMEMBER\tDEVICE\tSTATUS\tTAKEN\tJOB")
	}
	for _, s := range found.Snapshots {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", s.Name, s.Member, s.Device, s.Status, s.CreatedAt.Format(time.RFC3339), s.JobID)
	}
	return table.Flush()
}

func printKept(t *terminal, all []api.Kept) error {
	if len(all) == 0 {
		fmt.Fprintln(t.err, "No job has left a disk or an address behind.")
		return nil
	}
	return printTable(t.out, "ITEM\tWHAT\tGROUP\tMEMBER\tA MONTH\tUSED BY", all, func(kept api.Kept) []string {
		return []string{keptName(kept), cmp.Or(kept.Detail, kept.Error), plan.ShortName(kept.Group), kept.Member, dollars(kept.MonthlyUSD), plan.ShortName(kept.UsedBy)}
	})
}

func keptName(kept api.Kept) string {
	link := plan.LinkOf(kept.Link)
	return fullPlace(link.Project, link.Location, "", link.Name)
}

// findKept finds some kept things by their names. All must be of one group, which it returns with their links.
func (c *client) findKept(ctx context.Context, names []string) (group subject, first api.Kept, links []string, err error) {
	all, err := get[[]api.Kept](ctx, c, "/kept")
	if err != nil {
		return group, first, nil, err
	}
	for _, name := range names {
		kept, err := pick("kept disk or address", name, all, keptName)
		if err != nil {
			return group, first, nil, err
		}
		first = cmp.Or(first, kept)
		if kept.Group != first.Group {
			return group, first, nil, usageError("name what one group has left at a time")
		}
		links = append(links, kept.Link)
	}
	link := plan.LinkOf(first.Group)
	place := fullPlace(link.Project, link.Location, "", link.Name)
	return groupAt(place), first, links, nil
}

func giveCommand(f *flags) action {
	c, vm := newChanger(f), f.String("vm", "", "The member's `name`. By default, that of the one that left the first item")
	return func(ctx context.Context, t *terminal, names []string) error {
		group, first, links, err := c.findKept(ctx, names)
		if err != nil {
			return err
		}
		return c.change(ctx, t, group.path()+"/actions",
			api.ActionRequest{Action: string(job.GiveKept), VMs: []string{cmp.Or(*vm, first.Member)}, Items: links, Consent: c.consent})
	}
}

func discardCommand(f *flags) action {
	c, of := newChanger(f), f.String("snapshots-of", "", "The items are snapshots of the group of this `name`")
	return func(ctx context.Context, t *terminal, names []string) (err error) {
		var group subject
		var links []string
		if *of == "" {
			group, _, links, err = c.findKept(ctx, names)
		} else {
			group, links, err = c.findSnapshots(ctx, *of, names)
		}
		if err != nil {
			return err
		}
		return c.change(ctx, t, group.path()+"/discard", api.DiscardRequest{Items: links, Consent: c.consent})
	}
}

func (c *client) findSnapshots(ctx context.Context, groupName string, names []string) (group subject, links []string, err error) {
	group, err = c.findGroupNamed(ctx, groupName)
	project, _, _ := strings.Cut(group.place, "/")
	for _, name := range names {
		links = append(links, plan.Link{Project: project, Collection: plan.Snapshots, Name: name}.String())
	}
	return group, links, err
}
