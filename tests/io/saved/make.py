"""Write the table of test_reading.py in three more formats. Needs xlwt, odfpy and readstat."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xlwt

here, n = Path(__file__).parent, np.arange(60)
age = np.where(n, 40.5 + n * 7 % 41, np.nan)
table = pd.DataFrame({"id": [f"P{at:03}" for at in n], "y": (n % 4 == 0) * 1.0, "age": age})
table.to_excel(here / "phenotypes.ods", index=False)

book = xlwt.Workbook()
sheet = book.add_sheet("data")
for row, cells in enumerate([table.columns, *table.itertuples(index=False)]):
    for column, cell in enumerate(cells):
        sheet.write(row, column, None if pd.isna(cell) else cell)
book.save(here / "phenotypes.xls")

with tempfile.TemporaryDirectory() as folder:
    table.to_stata(stata := Path(folder, "p.dta"), write_index=False)
    subprocess.run(["readstat", "-f", stata, here / "phenotypes.sas7bdat"], check=True)
