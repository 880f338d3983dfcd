"""The Markdown under the Intervals page's charts."""

NOTES = [
    r"""
**Two intervals need Hessians,** and $O(d^2)$ work a step. The **plug-in** (Chen, Lee, Tong and Zhang)
estimates $H^{-1}SH^{-1}$ from the means $\hat H$ of the sample Hessians and $\hat S$ of $g_tg_t^\top$. The
**corrected** interval has that width, but subtracts the run's own estimates of the remainder and the Taylor
term from its centre:

$$\hat x = \bar x - \hat H^{-1}\bar g - \tfrac12\big(\bar x - \hat H^{-1}\,\overline{H_tx_t}\big)$$

The preconditioner appears nowhere in this. It is our derivation from the paper's Lemma 3.1, and is not
proved. On a curved loss it needs the iterates to stay near $x^*$.
""",
    r"""
**Four need only the iterates.** **Random scaling** (Lee, Liao, Seo and Shin) divides by the spread of the
running Polyak–Ruppert average, which never converges, and so needs a quantile of 6.747 instead of 1.96.
**Equal batches** is Student's $t$ on the means of five batches. **Growing batches** is the batch means of
Zhu, Chen and Wu, whose many batches are short beside the iterate's memory, so that it covers too little until
$n$ is very large. **HulC** (Kuchibhotla, Balakrishnan and Wasserman) shares the rows among five or six
separate runs, and spans their averages.
""",
    r"""
**What each survives** is measured here, not proved. A constant gain makes the variance larger than the
sandwich, so the oracle and the plug-in fall short. Intervals that read the variance from the iterates widen
with it. Feedback moves the centre, and no estimate of variance corrects that. Below $\beta = \alpha$ it also
damps the path, which narrows those four. Both errors lie in the remainder, which the correction subtracts.
A constant gain ρ weighs the new observation; PyTorch's decay 0.999 is ρ = 0.001.
""",
]
