"""`python -m rocreg`: example calls of rocglm() and maxauc(), on simulated data."""

import rocreg

if __name__ == "__main__":
    df = rocreg.datasets.screening()
    print(f">>> df = rocreg.datasets.screening()\n{df.attrs['description']}\n")
    print('>>> rocreg.rocglm("score ~ age + sex", df, link="probit", baseline=["1", "qnorm(t)"])')
    print(rocreg.rocglm("score ~ age + sex", df, link="probit", baseline=["1", "qnorm(t)"]))
    print('\n>>> rocreg.maxauc("D ~ Y1 + Y2", df)')
    print(rocreg.maxauc("D ~ Y1 + Y2", df))
