package top

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

const (
	// The alternate screen, with no cursor, and with long lines cut rather than wrapped.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	home        = "\x1b[H"
	clearLine   = "\x1b[2K"
	clearBelow  = "\x1b[J"

	controlC, controlD = 3, 4
	// LongestList is how many entries of a list are shown when there is room.
	LongestList = 11
)

// Show redraws the terminal at each interval, until ctx ends or the user quits.
// It leaves a goroutine reading the keyboard, so the program should then exit.
func (w *Watcher) Show(ctx context.Context, keyboard, screen *os.File, interval time.Duration) (err error) {
	saved, err := term.MakeRaw(int(keyboard.Fd()))
	if err != nil {
		return err
	}
	defer func() {
		_, leaveErr := io.WriteString(screen, leaveScreen)
		err = errors.Join(err, leaveErr, term.Restore(int(keyboard.Fd()), saved))
	}()
	if _, err := io.WriteString(screen, enterScreen); err != nil {
		return err
	}
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	steps, answers := make(chan int), make(chan []Node, 1)
	go readKeys(keyboard, steps, quit)

	var nodes []Node
	for chosen, due := 0, time.After(0); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-due:
			go func() { answers <- w.Fetch(ctx) }()
			continue
		case nodes = <-answers:
			due = time.After(interval)
		case step := <-steps:
			chosen = (chosen + step + len(w.requests)) % len(w.requests)
		}
		if nodes != nil {
			if err := draw(screen, nodes, chosen); err != nil {
				return err
			}
		}
	}
}

func readKeys(keyboard io.Reader, steps chan<- int, quit func()) {
	defer quit()
	for key := []byte{0}; ; {
		if _, err := keyboard.Read(key); err != nil {
			return
		}
		switch key[0] {
		case 'q', controlC, controlD:
			return
		case '\t', 'j', 'B': // the arrows' sequences end in A and B
			steps <- 1
		case 'k', 'A':
			steps <- -1
		}
	}
}

// draw shortens the lists until the frame fits.
func draw(screen *os.File, nodes []Node, chosen int) error {
	width, height, err := term.GetSize(int(screen.Fd()))
	if err != nil {
		return err
	}
	lines := Render(nodes, chosen, LongestList)
	if height > 1 { // a terminal that does not know its size says 0
		for listLen := LongestList - 1; len(lines) >= height && listLen > 0; listLen-- {
			lines = Render(nodes, chosen, listLen)
		}
		lines = lines[:min(len(lines), height-1)]
	}
	help := "q: quit"
	if len(nodes) > 1 {
		help += "  up, down: choose a node"
	}
	lines = append(lines, help)
	for i := 0; width > 0 && i < len(lines); i++ {
		lines[i] = clip(lines[i], width)
	}
	_, err = io.WriteString(screen, home+clearLine+strings.Join(lines, "\r\n"+clearLine)+clearBelow)
	return err
}

// clip marks where a line is cut. A terminal would show the line's last
// character in its last column, as if it belonged to the figure there.
func clip(line string, width int) string {
	line = strings.TrimRight(line, " ")
	if runes := []rune(line); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return line
}
