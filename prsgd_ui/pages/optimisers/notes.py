"""The Markdown under the Optimisers page's charts."""

NOTES = [
    r"""
**The theorem applies to none of the three classic optimisers.** As PyTorch defines them, with $\eta_t$ as the
learning rate, they put the current gradient into the preconditioner:

$$v_t = \text{decay}\cdot v_{t-1} + (1 - \text{decay})\,g_t^2$$

$$P_t = 1/(\sqrt{v_t} + \epsilon)$$

So $P_t$ is not predictable, and a large gradient shortens its own step. Where the gradient noise is skewed,
that leaves a bias of order $1 - \text{decay}$ which does not shrink with $n$, and which no interval around
the Polyak–Ruppert average corrects. Symmetric noise hides it. All of this is measured, not proved.
""",
    r"""
**Adam** adds momentum and corrects both averages for their start. Its usual decay of 0.999 makes the bias
small, not zero, and the intervals keep narrowing around it: set $n$ to $10^6$ on the breast cancer data and
they fail too. With momentum a step is no longer a matrix times the current gradient, so the paper's bound on
the remainder does not apply, though $R_n = H^{-1}\bar g_n$ can still be measured.

**Classic AdaGrad** sums $g_t^2$ and never averages, which adds ½ to the step's exponent: the steps would
sum to a finite total and the run would stall. For a fair comparison its learning rate here is
$\eta_t\sqrt t$. The current gradient weighs only $1/t$ in that sum, and in these runs the bias shrinks.

The breast cancer data are by Wolberg, Mangasarian, Street and Street (CC BY 4.0).
""",
    r"""
**Two ways to fix them.** Both are our derivations, and neither is proved. The corrected estimate
$\bar x_n - \hat R - \hat T$ subtracts the run's own estimates of its remainder and Taylor term. $P_t$ appears
in neither, so it need not be predictable.

Or let the decay tend to 1, as Adafactor does with $\gamma = 0.8$:

$$v_t = (1 - t^{-\gamma})\,v_{t-1} + t^{-\gamma} g_t^2$$

To first order the bias is proportional to the weight $t^{-\gamma}$, while intervals narrow like $n^{-1/2}$.
Their ratio goes like $n^{1/2 - \gamma}$, which gives a second threshold at $\gamma = 1/2$. That needs
$t^{-\gamma} g_t^2$ to be small beside $v_t$, which takes longer where gradients have heavy tails.
""",
]
