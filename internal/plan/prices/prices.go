// Package prices holds Compute Engine's list prices by region: those that are built in, and those that are read from
// the entries of Cloud Billing's catalogue.
//
// A list never answers for one region with the price of another.
package prices

import (
	_ "embed"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// BuiltInDate is when the built-in prices were read from the catalogue.
	BuiltInDate = "2026-07-30"
	// HoursPerMonth is the month that Google's own calculator uses.
	HoursPerMonth = 730
	// everywhere is the region of a price that Google gives once for all regions.
	everywhere = "global"
)

// Kind is what a price is for. A disk's is for a GB and a month, memory's for a GB and an hour, and any other for an hour.
type Kind string

// The kinds of price.
const (
	VCPU             Kind = "vcpu"
	RAM              Kind = "ram"
	Machine          Kind = "machine"
	GPU              Kind = "gpu"
	Disk             Kind = "disk"
	Address          Kind = "ip"
	ConfidentialVCPU Kind = "confidential-vcpu"
	ConfidentialRAM  Kind = "confidential-ram"
)

// The items that are not named after a series, or a type of machine, disk or GPU.
const (
	// M2Premium is what an M2 machine costs on top of the rates of M1.
	M2Premium     = "m2-premium"
	AddressInUse  = "external-in-use"
	AddressUnused = "static-unused"
)

// Key names one price.
type Key struct {
	Region string
	Kind   Kind
	Item   string
	Spot   bool
}

// List is a set of prices in US dollars. The nil List has none. Nobody may change a List once it is shared.
type List struct {
	// Date is the day on which the prices were read.
	Date string
	usd  map[Key]float64
}

// NewList returns a list with no prices yet.
func NewList(readAt time.Time) *List {
	return &List{Date: readAt.UTC().Format(time.DateOnly), usd: map[Key]float64{}}
}

// Find returns a price, and whether the list has it.
func (l *List) Find(key Key) (usd float64, known bool) {
	if l == nil {
		return 0, false
	}
	usd, known = l.usd[key]
	if !known && (key.Kind == Address || key.Kind == ConfidentialVCPU || key.Kind == ConfidentialRAM) {
		key.Region = everywhere
		usd, known = l.usd[key]
	}
	return usd, known
}

// Len returns how many prices the list has.
func (l *List) Len() int { return len(l.usd) }

// builtInCSV has Google's list prices as published by Cyclenerd/google-cloud-pricing-cost-calculator, with those of
// attachable GPUs, custom shapes and confidential computing from skypilot-org/skypilot-catalog and the Kubernetes cluster
// autoscaler.
//
//go:embed prices.csv
var builtInCSV string

// BuiltIn returns the prices that Drover falls back on. They cover five regions.
var BuiltIn = sync.OnceValue(func() *List {
	list := &List{Date: BuiltInDate, usd: map[Key]float64{}}
	for line := range strings.Lines(builtInCSV) {
		row := strings.Split(strings.TrimSpace(line), ",")
		for i, cell := range row[3:] {
			if usd, err := strconv.ParseFloat(cell, 64); err == nil {
				list.usd[Key{row[0], Kind(row[1]), row[2], i == 1}] = usd
			}
		}
	}
	return list
})
