"""The sources that no one method owns, and the numbering of all that are cited."""

TARGET_TRIAL = (
    "Hernán MA, Robins JM (2016). Using big data to emulate a target trial when a randomized trial is not available. "
    "American Journal of Epidemiology 183:758-764."
)
DESIGN_FIRST = (
    "Rubin DB (2008). For objective causal inference, design trumps analysis. Annals of Applied Statistics 2:808-840."
)
GRAPHS = "Pearl J (1995). Causal diagrams for empirical research. Biometrika 82:669-688."
BALANCE = (
    "Austin PC (2009). Balance diagnostics for comparing the distribution of baseline covariates between treatment "
    "groups in propensity-score matched samples. Statistics in Medicine 28:3083-3107."
)
SEVERAL_LEVELS = (
    "Imbens GW (2000). The role of the propensity score in estimating dose-response functions. Biometrika 87:706-710."
)
WITH_REPLACEMENT = (
    "Abadie A, Imbens GW (2006). Large sample properties of matching estimators for average treatment effects. "
    "Econometrica 74:235-267."
)
NEGATIVE_CONTROLS = (
    "Lipsitch M, Tchetgen Tchetgen E, Cohen T (2010). Negative controls: a tool for detecting confounding and bias in "
    "observational studies. Epidemiology 21:383-388."
)
CALIBRATION = (
    "Schuemie MJ, Ryan PB, DuMouchel W, Suchard MA, Madigan D (2014). Interpreting observational studies: why "
    "empirical calibration is needed to correct p-values. Statistics in Medicine 33:209-218."
)


class Citations:
    """Numbers the sources in the order in which they are first cited."""

    def __init__(self) -> None:
        self.sources: dict[str, int] = {}

    def cite(self, text: str, *sources: str) -> str:
        """The numbers go before the text's last full stop."""
        numbers = sorted({self.sources.setdefault(one, len(self.sources) + 1) for one in sources})
        return f"{text.removesuffix('.')} [{','.join(map(str, numbers))}]." if numbers else text
