COPY (FROM amounts()) TO 'amounts.csv';
COPY (FROM keys(0)) TO 'keys.csv';
