package main

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"drover/handlers/api"
	"drover/internal/collect"
	"drover/internal/plan"
)

func (c *client) search(ctx context.Context, word string) (api.Found, error) {
	return get[api.Found](ctx, c, "/search?q="+url.QueryEscape(word))
}

func placeOf(group api.GroupName) string {
	return fullPlace(group.Project, group.Location, "", group.Name)
}

// hostSubject is the VM by itself.
func hostSubject(vm api.Host) subject {
	place := fullPlace(vm.Project, vm.Zone, "", vm.Name)
	return subject{plan.KindVM, place, place}
}

// ownerSubject is the VM's group, or the VM if it has none.
func ownerSubject(vm api.Host) subject {
	if vm.Group.Name == "" {
		return hostSubject(vm)
	}
	return groupAt(placeOf(vm.Group))
}

// onlyVM returns the one VM that a search has found. Networks that are apart may use one address twice.
func onlyVM(word string, vms []api.Host) (api.Host, error) {
	switch len(vms) {
	case 0:
		return api.Host{}, notFoundError(fmt.Sprintf("no VM has the name or address %q", word))
	case 1:
		return vms[0], nil
	}
	names := collect.Map(vms, func(vm api.Host) string { return hostSubject(vm).name })
	return api.Host{}, fmt.Errorf("%q is ambiguous. Name one of these:\n  %s", word, strings.Join(names, "\n  "))
}

func groupAt(place string) subject { return subject{plan.KindGroup, place, place} }

func (c *client) findGroupNamed(ctx context.Context, name string) (subject, error) {
	return c.find(ctx, plan.KindGroup, name)
}

// findGroup finds a group by its own name, or by the name or address of one of its VMs.
func (c *client) findGroup(ctx context.Context, name string) (subject, error) {
	group, err := c.findGroupNamed(ctx, name)
	if !isNotFound(err) {
		return group, err
	}
	found, searchErr := c.search(ctx, name)
	if searchErr != nil || len(found.VMs) == 0 {
		return group, err
	}
	vm, err := onlyVM(name, found.VMs)
	if err == nil && vm.Group.Name == "" {
		err = fmt.Errorf("%s is a single VM, and this is for groups", vm.Name)
	}
	return ownerSubject(vm), err
}

// printFound prints the status of what a word stands for that is no resource's name. The error says that it is not.
func (c *client) printFound(ctx context.Context, t *terminal, kind plan.Kind, word string, asJSON bool, unnamed error) error {
	if kind != "" && kind != plan.KindGroup && kind != plan.KindVM {
		return unnamed
	}
	found, err := c.search(ctx, word)
	switch {
	case err != nil:
		return fmt.Errorf("%w, and the VMs cannot be searched: %w", unnamed, err)
	case len(found.VMs) > 0:
		return c.printHost(ctx, t, kind, word, found.VMs, asJSON)
	case len(found.Groups) == 0 || kind == plan.KindVM:
		return fmt.Errorf("%w, nor a VM with that address, nor a group with that label or image", unnamed)
	case asJSON:
		return t.printJSON(found.Groups)
	default:
		return printRows(t, plan.KindGroup, groupColumns, found.Groups, groupRow)
	}
}

// printHost prints the status of a VM's group, unless it has none or a VM was asked for.
func (c *client) printHost(ctx context.Context, t *terminal, kind plan.Kind, word string, vms []api.Host, asJSON bool) error {
	vm, err := onlyVM(word, vms)
	if err != nil {
		return err
	}
	target := ownerSubject(vm)
	if kind == plan.KindVM {
		target = hostSubject(vm)
	}
	if !asJSON && vm.Group.Name != "" {
		fmt.Fprintf(t.out, "%s is a VM of %s. To sign in: %s\n\n", vm.Name, vm.Group.Name, vm.SSH)
	}
	return statusPrinters[target.kind].one(ctx, c, t, target, asJSON)
}

func serialCommand(f *flags) action {
	c := newClient(f)
	return func(ctx context.Context, t *terminal, names []string) error {
		found, err := c.search(ctx, names[0])
		if err != nil {
			return err
		}
		vm, err := onlyVM(names[0], found.VMs)
		if err != nil {
			return fmt.Errorf("%w\n\"drover status GROUP\" lists a group's VMs", err)
		}
		console, err := get[api.Console](ctx, c, hostSubject(vm).path()+"/serial")
		if err != nil {
			return err
		}
		if console.Text == "" {
			fmt.Fprintf(t.err, "%s has written nothing to its first serial port.\n", vm.Name)
			return nil
		}
		_, err = fmt.Fprintln(t.out, console.Text)
		return err
	}
}
