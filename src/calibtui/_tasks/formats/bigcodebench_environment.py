"""What BigCodeBench's code runs in: the benchmark's own Python and pins.

Their dependencies are pinned too, as they stood on 1 July 2024, so that a grade does not drift.
docs/benchmarks/public.md lists the few pins that differ from the benchmark's, and what is left out.
"""

from calibtui._sandbox.base import Environment

_PINS = """
    aniso8601==9.0.1 asgiref==3.8.1 attrs==23.2.0 beautifulsoup4==4.8.2 blake3==0.4.1
    blinker==1.8.2 branca==0.7.2 certifi==2024.6.2 cffi==1.16.0 chardet==5.2.0
    charset-normalizer==3.3.2 click==8.1.7 click-plugins==1.1.1 cligj==0.7.2 contourpy==1.2.1
    cryptography==38.0.0 cssselect==1.2.0 cycler==0.12.1 django==4.2.7 et-xmlfile==1.1.0
    faker==20.1.0 fiona==1.9.6 flask==3.0.3 flask-login==0.6.3 flask-mail==0.10.0
    flask-restful==0.3.10 flask-wtf==1.2.1 folium==0.16.0 fonttools==4.53.0 gensim==4.3.2
    geographiclib==2.0 geopandas==0.13.2 geopy==2.4.1 holidays==0.29 html5lib==1.1 idna==3.7
    imageio==2.34.2 itsdangerous==2.2.0 jinja2==3.1.4 joblib==1.4.2 kiwisolver==1.4.5
    levenshtein==0.25.0 lxml==4.9.3 markupsafe==2.1.5 matplotlib==3.7.0 mechanize==0.4.9
    mpmath==1.3.0 natsort==7.1.1 networkx==2.6.3 nltk==3.8 numpy==1.21.6
    opencv-python-headless==4.9.0.80 openpyxl==3.1.2 pandas==2.0.3 patsy==0.5.6 pillow==10.3.0
    prettytable==3.10.0 psutil==5.9.5 pyasn1==0.6.0 pycparser==2.22 pycryptodome==3.14.1
    pyfakefs==5.4.1 pyparsing==3.1.2 pyproj==3.6.1 pyquery==1.4.3 pytesseract==0.3.10
    python-dateutil==2.9.0 python-docx==1.1.0 python-http-client==3.3.7 pytz==2023.3.post1
    pywavelets==1.4.1 pyyaml==6.0.1 rapidfuzz==3.9.3 regex==2024.5.15 requests==2.31.0
    requests-mock==1.11.0 rsa==4.9 scikit-image==0.19.3 scikit-learn==1.3.1 scipy==1.7.3
    seaborn==0.13.2 sendgrid==6.11.0 shapely==2.0.4 six==1.16.0 smart-open==7.0.4 soupsieve==2.5
    sqlparse==0.5.0 starkbank-ecdsa==2.2.0 statsmodels==0.14.0 sympy==1.12 textblob==0.18.0
    texttable==1.7.0 threadpoolctl==3.5.0 tifffile==2024.6.18 tqdm==4.66.4
    typing-extensions==4.12.2 tzdata==2024.1 urllib3==2.2.2 wcwidth==0.2.13 webencodings==0.5.1
    werkzeug==3.0.1 wikipedia==1.4.0 wordcloud==1.9.3 wordninja==2.0.0 wrapt==1.16.0
    wtforms==3.1.2 xlrd==2.0.1 xlwt==1.3.0 xmltodict==0.13.0 xyzservices==2024.6.0
"""

ENVIRONMENT = Environment(
    python="3.10",
    packages=tuple(_PINS.split()),
    variables=(("MPLBACKEND", "Agg"), ("OMP_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1")),
)
