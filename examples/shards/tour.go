package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/quorate/quorate/examples/shards/routing"
)

// tour types what a person might. It stops at the first surprise.
func (c *console) tour(ctx context.Context) (err error) {
	step := func(story, line string, refused bool) {
		if err != nil {
			return
		}
		fmt.Fprintf(c.out, "\n%s\n> %s\n", story, line)
		switch failure := c.do(ctx, line); {
		case refused && failure == nil:
			err = fmt.Errorf("%q should have been refused", line)
		case refused:
			fmt.Fprintln(c.out, "  error:", failure)
		default:
			err = failure
		}
	}
	step("Three nodes share an index. P is a primary and r a replica.", "create logs 6 1", false)
	step("A node joins, and takes its share.", "start n4", false)
	if err != nil {
		return err
	}
	state := c.nodes.all()[0].State()
	leader := state.NameOf(state.Leader)
	step("The leader crashes. The next one promotes replicas, in new terms, and makes more.", "kill "+leader, false)
	step("It returns as a new instance, and is filled again.", "start "+leader, false)
	step("A node that holds shards may not stop,", "stop n2", true)
	step("so drain it first.", "exclude _name n2", false)
	step("Now nothing is lost.", "stop n2", false)
	if err != nil {
		return err
	}
	copies := routing.Read(c.nodes.all()[0].State()).Shards[0].Copies
	spare := slices.DeleteFunc([]string{"n1", "n3", "n4"}, func(name string) bool {
		return slices.ContainsFunc(copies, func(c routing.Copy) bool { return c.NodeName == name })
	})
	move := "move logs/0 " + copies[0].NodeName + " "
	step("A bad reroute is refused.", move+copies[1].NodeName, true)
	step("A good one is made, and another copy moves back to keep the balance.", move+spare[0], false)
	return err
}
