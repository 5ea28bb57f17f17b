package main

import "github.com/spf13/cobra"

// completionCommand replaces cobra's, which answers an unknown shell with its
// help text and status 0, and so would have that installed as a script.
func (a *app) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion {bash | zsh | fish}",
		Short: "Print a shell's completion script",
		Example: `  source <(raftmr completion bash)
  raftmr completion fish > ~/.config/fish/completions/raftmr.fish`,
		ValidArgs: []string{"bash", "zsh", "fish"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(command *cobra.Command, args []string) error {
			switch root := command.Root(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(a.stdout, true)
			case "zsh":
				return root.GenZshCompletion(a.stdout)
			default:
				return root.GenFishCompletion(a.stdout, true)
			}
		},
	}
}
