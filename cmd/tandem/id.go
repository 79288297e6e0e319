package main

import (
	"bufio"
	"fmt"
	"time"

	"github.com/tandemcache/tandem/store/id"
)

type idCommand struct {
	IDs   []id.ID `arg:"" optional:"" name:"id" help:"IDs to take apart, in place of making new ones."`
	Count count   `short:"n" default:"1" placeholder:"N" env:"-" help:"How many to make (${default})."`
}

func (c *idCommand) Run(out console) error {
	w := bufio.NewWriter(out.Out) // which keeps the first error for Flush
	for _, given := range c.IDs {
		_, _ = fmt.Fprintf(w, "%s time=%s machine=%s process=%d counter=%d\n",
			given, given.Time().Format(time.RFC3339), given.Machine(), given.Process(), given.Counter())
	}
	if len(c.IDs) == 0 {
		ids := id.NewGenerator(id.RandomMachine())
		for range c.Count {
			if _, err := fmt.Fprintln(w, ids.Next()); err != nil {
				return err
			}
		}
	}
	return w.Flush()
}
